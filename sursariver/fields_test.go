package sursariver_test

import (
	"encoding/json"
	"errors"
	"fmt"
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
