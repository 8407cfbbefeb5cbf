package sursariver_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
)

func TestEveryFieldOfArgsIsStored(t *testing.T) {
	all := expect.Filled[sursariver.Args]("x")
	var read sursariver.Args
	is(t, json.Unmarshal(must(json.Marshal(all))(t), &read), nil)
	expect.Equal(t, "args", fmt.Sprint(read), fmt.Sprint(all))

	// An old worker would ignore a field that it does not know, so it must fail to decode a job that has one.
	for f, value := range reflect.ValueOf(all).Fields() {
		var one sursariver.Args
		reflect.ValueOf(&one).Elem().FieldByIndex(f.Index).Set(value)
		_, known := reflect.TypeFor[firstReleaseArgs]().FieldByName(f.Name)
		if err := json.Unmarshal(must(json.Marshal(one))(t), new(firstReleaseArgs)); (err == nil) != known {
			t.Errorf("the first release decodes a job that has only %s with the error %v", f.Name, err)
		}
	}
}

func TestEveryFieldOfAnUnsentJobsErrorIsFilledIn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, storedJob{}, 0)
		r.setOutput(fmt.Sprintf(goldenOutput, time.Now().Add(-24*time.Hour).Format(time.RFC3339)))
		r.run("cancelled")
		r.ended(sursa.ErrKeyExpired, sursa.OutcomeUnknown, 0, 0)
		e, _ := errors.AsType[*sursa.CallError](r.results[0].Err)
		e.Attempts, e.Outcome, e.Retryable = 1, sursa.OutcomeApplied, true // these are rightly zero
		e.Receipt.Request = "none is stored, since a job's request cannot change"
		expect.AllFieldsSet(t, *e)
	})
}
