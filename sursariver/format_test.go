package sursariver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// firstReleaseArgs is Args as the first release declared it.
type firstReleaseArgs struct {
	Ref    string `json:"ref"`
	Method string `json:"method"`
	Path   string `json:"path"`
	Key    string `json:"key"`
	Body   []byte `json:"body"`
}

// Users have these in their databases. Never change them.
func TestArgsWithTheBodyInAnObjectOpen(t *testing.T) {
	const start = `{"ref":"r","method":"PUT","path":"/v1/x","key":"k",`
	for golden, args := range map[string]sursariver.Args{
		start + `"account":"acme","body":{"base64":"YQ=="}}`:          {Account: "acme", Body: []byte("a")},
		start + `"sequence":"s","body":{"base64":null}}`:              {Sequence: "s"},
		start + `"content_type":"text/csv","body":{"base64":"YQ=="}}`: {ContentType: "text/csv", Body: []byte("a")},
	} {
		args.Ref, args.Method, args.Path, args.Key = "r", "PUT", "/v1/x", "k"
		var read sursariver.Args
		is(t, json.Unmarshal([]byte(golden), &read), nil)
		expect.Equal(t, "args", fmt.Sprint(read), fmt.Sprint(args))
	}
}

func TestNameThatADatabaseCannotHoldIsRefused(t *testing.T) {
	for _, args := range []sursariver.Args{{Account: "\xff"}, {Sequence: "a\x00"}, {Sequence: strings.Repeat("x", 1001)}} {
		_, err := json.Marshal(args)
		is(t, err, sursa.ErrInvalidArgument)
	}
}

// Users have these in their databases. Never change them.
func TestRecordsWithTheNewFieldsOpen(t *testing.T) {
	const sent = `"first_sent":"2026-12-26T00:00:00Z","key_scope":"s"`
	for output, want := range map[string]string{
		`{"version":1,` + sent + `,"started":true,"applied":true,"ended":true}`:                         "applied River's",
		`{"version":1,` + sent + `,"started":true,"error":"ours","errors_before":1}`:                    "unknown ours",
		`{"version":2,"first_sent":"0001-01-01T00:00:00Z","key_scope":"","ended":true,"redriven_as":7}`: "not applied River's",
	} {
		s := sursariver.StatusOf(&rivertype.JobRow{Kind: goldenKind, Metadata: []byte(`{"output":` + output + `}`), Errors: []rivertype.AttemptError{{Error: "River's"}}})
		expect.Equal(t, output, fmt.Sprint(s.Outcome, " ", s.LastError), want)
	}
}

// storedRow is a row of river_job that the worker of c06326d left behind.
type storedRow struct {
	riverdriver.JobInsertFullParams
	Args, Metadata json.RawMessage
	Errors         []json.RawMessage
}

func (row storedRow) restore(t *testing.T, db database) *rig {
	params := row.JobInsertFullParams
	params.EncodedArgs, params.Metadata = row.Args, row.Metadata
	for _, e := range row.Errors {
		params.Errors = append(params.Errors, e)
	}
	if params.FinalizedAt != nil {
		params.FinalizedAt = new(time.Now()) // or River's cleaner would take it
	}
	return &rig{t: t, db: db, server: sursatest.NewServer(t), id: must(db.executor().JobInsertFull(t.Context(), &params))(t).ID}
}

func TestRowsOfTheFirstReleaseFinishCorrectly(t *testing.T) {
	// The rows grow older, so their key must not.
	const century = 100 * 365 * 24 * time.Hour
	p := sursa.DefaultProtocol()
	p.KeyLifetime = century
	ageless := sursa.WithProtocol(p)

	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		var rows map[string]storedRow
		is(t, json.Unmarshal(must(os.ReadFile("testdata/c06326d-"+strings.ToLower(path.Base(t.Name()))+".json"))(t), &rows), nil)
		for name, outcome := range map[string]sursa.Outcome{"waiting": sursa.OutcomeNotApplied, "snoozed": sursa.OutcomeNotApplied, "unknown": sursa.OutcomeUnknown} {
			var args firstReleaseArgs
			is(t, json.Unmarshal(rows[name].Args, &args), nil)
			r := rows[name].restore(t, db)
			r.status(outcome, map[string]string{"unknown": "EOF"}[name])
			requests := 1
			if outcome == sursa.OutcomeUnknown { // the send whose reply was lost
				requests++
				is(t, r.server.Client().Do(t.Context(), args.Method, args.Path, json.RawMessage(args.Body), nil, sursa.WithIdempotencyKey(args.Key)), nil)
			}
			r.worker.MaxResendAge = century
			must(r.idle().JobRetry(t.Context(), r.id))(t)
			r.run("completed", ageless)
			r.ended(nil, sursa.OutcomeApplied, requests, 1)
			sent := r.server.Requests()[requests-1]
			expect.Equal(t, "key and bytes", sent.IdempotencyKey+string(sent.Body), args.Key+string(args.Body))
		}

		r := rows["completed"].restore(t, db)
		r.status(sursa.OutcomeApplied, "")
		_, err := db.redrive(t, r.id)
		is(t, err, sursa.ErrInvalidArgument)

		r = rows["cancelled"].restore(t, db)
		r.status(sursa.OutcomeNotApplied, "402")
		r.id = must(db.redrive(t, r.id))(t).ID
		r.run("completed")
		r.ended(nil, sursa.OutcomeApplied, 1, 1)
	})
}

// Users have these in their databases. Never change them.
func TestRecordIsGolden(t *testing.T) {
	const stored = `{"version":1,"first_sent":"2026-12-27T00:00:00Z","key_scope":"s","keyed":false,"started":true,"ended":true,"overtaken":true,"object_id":"c1"}`
	s := sursariver.StatusOf(&rivertype.JobRow{Kind: goldenKind, Metadata: []byte(`{"output":` + stored + `}`)})
	expect.Equal(t, "status", fmt.Sprint(s.Outcome, " ", s.ObjectID, " ", s.Overtaken), "unknown c1 true")

	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		r := newRig(t, db, card(t, "A"), 0)
		var written map[string]json.RawMessage
		is(t, json.Unmarshal(r.run("completed").Output(), &written), nil)
		expect.Equal(t, "record", fmt.Sprintf("%s %s %s", written["version"], written["keyed"], written["object_id"]), `1 true "card_000000001"`)
	})
}

// Users have these in their databases. Never change them.
func TestDefaultSequencesAreGolden(t *testing.T) {
	const hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" // SHA-256 of "abc"
	expect.Equal(t, "upsert", must(sursariver.UpsertCard("r", "abc", sursa.UpsertCardRequest{}))(t).Sequence, "cards-by-external-id:"+hash)
	expect.Equal(t, "update", must(sursariver.UpdateCard("r", "abc", sursa.UpdateCardRequest{}))(t).Sequence, "cards:"+hash)
	expect.Equal(t, "delete", must(sursariver.DeleteCard("r", "abc"))(t).Sequence, "cards:"+hash)
	expect.Equal(t, "create", card(t, "abc").Sequence, "")
	must(json.Marshal(must(sursariver.DeleteCard("r", strings.Repeat("x", 5000)))(t)))(t)
}

// Users have these in their databases. Never change them.
func TestArgsWithEveryFieldAreGolden(t *testing.T) {
	const golden = `{"ref":"r","method":"PUT","path":"/v1/x","key":"k","body":"YQ==","content_type":"text/csv","account":"acme","sequence":"s"}`
	args := sursariver.Args{Ref: "r", Method: "PUT", Path: "/v1/x", Key: "k", Body: []byte("a"), ContentType: "text/csv", Account: "acme", Sequence: "s"}
	expect.Equal(t, "stored form", string(must(json.Marshal(args))(t)), golden)
}

// Users have these in their databases. Never change them.
func TestRecordOfARedrivenJobIsGolden(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		args := inSequence(card(t, "A"), "", "s")
		args.Key = "k"
		r := newRig(t, db, args, 0)
		r.worker.Lag = time.Hour
		r.server.SetCardLimit(0)
		r.run("cancelled")
		r.server.SetCardLimit(-1)
		successor := must(db.redrive(t, r.id))(t).ID
		expect.Equal(t, "the original", recordText(t, r.job()), `{"ended":true,"first_sent":"time","key_scope":"","redriven_as":2,"started":true,"version":1}`)

		r.id = successor
		r.server.Inject(sursatest.Fault{Skip: 1, AfterApply: true})
		var duringASend *rivertype.JobRow
		r.run("failed", sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { duringASend = r.job() }))
		const sent = `"first_sent":"time","key":"d9a29fdc7a57d56917cb2498e639037b1d77b5338325787b8a874311dd00d5d3",` +
			`"key_scope":"7e03a5566f8d2e50d5f854ac022231b985902ab2046344ee9556fe8fe18409a1","keyed":true,`
		const request = `"request":"1:31f13f28a0c968868e78babec64e4e7721a1f2ef66d864ab50a5439aa67fff8c",`
		expect.Equal(t, "during a send", recordText(t, duringASend), `{`+sent+`"replaces":1,`+request+`"sending":true,"started":true,"version":1}`)
		expect.Equal(t, "while it waits out Lag", recordText(t, r.run("snoozed")),
			`{"abandoned_at":"time","applied":true,`+sent+`"object_id":"card_000000001","replaces":1,"reported":true,`+request+`"started":true,"version":1}`)
	})
}

// recordText is a job's record with its fields sorted, and "time" for each time.
func recordText(t *testing.T, job *rivertype.JobRow) string {
	var fields map[string]any
	is(t, json.Unmarshal(job.Output(), &fields), nil)
	for name, value := range fields {
		if _, err := time.Parse(time.RFC3339Nano, fmt.Sprint(value)); err == nil {
			fields[name] = "time"
		}
	}
	return string(must(json.Marshal(fields))(t))
}
