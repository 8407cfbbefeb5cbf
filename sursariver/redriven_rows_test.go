package sursariver_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// The files testdata/088d396-*.json hold the rows that the worker and the Redrive of that commit left in
// one database. Users have such rows, so never change them. A program in a copy of that commit queued each job
// for the fake server, waited for the state below, stopped River and wrote out what JobGet returned.
// A card limit of zero gave each 402, and Fault{AfterApply: true} lost each reply.
//
// These have no account and no sequence:
//
//	unknown create, unknown upsert  retryable (the reply was lost)
//	out of runs                     discarded (the reply to its only run was lost)
//	applied create                  retryable (OnResult failed)
//	refused                         cancelled (402)
//	redriven refusal                cancelled (402), then "successor under a redrive key", which has not run
//	redriven and lost               cancelled (402), then "successor in doubt under a redrive key", whose reply was lost
//	redriven doubt                  as "out of runs", then "successor in doubt under the old key", which has not run
//	content type                    has not run, and its body is stored as an object
//
// These are acme's, by sequence. Their bodies are stored as objects too:
//
//	a  unknown in a sequence (the reply was lost), first waiting, second waiting
//	b  applied upsert (OnResult failed), behind the applied upsert
//	c  overtaken (402), overtaking (completed)
//	d  ahead of a queued job (402, with no mark), queued (has not run)
//
// A job's name is also its Ref and its card's title, except that a successor has those of the job that it replaces.

// newRedrivenUpgrade is the database and the server as 088d396 left them, and a worker of today.
func newRedrivenUpgrade(t *testing.T, db database) *upgrade {
	u := &upgrade{t: t, db: db, server: sursatest.NewServer(t), clients: map[string]*sursa.Client{}, earlier: map[string]int{}}
	is(t, json.Unmarshal(must(os.ReadFile("testdata/088d396-"+strings.ToLower(path.Base(t.Name()))+".json"))(t), &u.rows), nil)
	for _, row := range slices.SortedFunc(maps.Values(u.rows), func(a, b releasedRow) int { return cmp.Compare(a.ID, b.ID) }) {
		row.ScheduledAt = new(time.Now().Add(-time.Minute))
		if row.State == retryable || row.State == snoozed {
			row.ScheduledAt = new(time.Now().Add(time.Hour)) // so that only the test or the job before it can start it
		}
		expect.Equal(t, "restored ID", row.restore(t, db).id, row.ID)
	}

	ageless := sursa.DefaultProtocol()
	ageless.KeyLifetime = 100 * 365 * 24 * time.Hour // the rows grow older, so their keys must not
	for _, account := range []string{"", "acme"} {
		u.tenant(account)
		u.clients[account] = u.server.Client(once(), sursa.WithProtocol(ageless), sursa.WithAPIKey("key-of-"+account))
	}
	sendAsThen := func(cardLimit int, names ...string) {
		for _, name := range names {
			var args sursariver.Args
			is(t, json.Unmarshal(u.rows[name].Args, &args), nil)
			u.tenant(args.Account).SetCardLimit(cardLimit)
			err := u.clients[args.Account].Do(t.Context(), args.Method, args.Path, json.RawMessage(args.Body), nil, sursa.WithIdempotencyKey(args.Key))
			expect.Equal(t, name+" was refused", err != nil, cardLimit == 0)
			u.earlier[args.Account]++
		}
	}
	sendAsThen(0, "refused", "redriven refusal", "redriven and lost", "overtaken", "ahead of a queued job")
	sendAsThen(-1, "overtaking", "unknown create", "unknown upsert", "out of runs", "redriven doubt", "applied create",
		"unknown in a sequence", "applied upsert", "successor in doubt under a redrive key")

	u.queue = db.newQueue(t, river.Config{}, settings{
		ClientFor: func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
			return u.clients[args.Account], nil
		},
		OnResult: func(_ context.Context, result sursariver.Result) error {
			u.results.Store(result.Args.Ref, result)
			return nil
		},
	})
	return u
}

// executed gives the title in each request that an account has sent since it was last asked, with what the server did.
func (u *upgrade) executed(account string) []string {
	var executed []string
	for _, r := range u.tenant(account).Requests()[u.earlier[account]:] {
		var body struct{ Title string }
		is(u.t, json.Unmarshal(r.Body, &body), nil)
		switch {
		case r.Replayed:
			body.Title += ": replayed"
		case r.Applied:
			body.Title += ": applied"
		}
		executed = append(executed, body.Title)
		u.earlier[account]++
	}
	return executed
}

func TestRowsInDoubtOvertakenAndRedrivenFinishCorrectly(t *testing.T) {
	const cancelled = rivertype.JobStateCancelled
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		u := newRedrivenUpgrade(t, db)
		executed := func(account, want string) {
			t.Helper()
			expect.Equal(t, "what the server did", strings.Join(u.executed(account), "; "), want)
		}
		const overtaken = "overtaken: not applied, Overtaken true; ahead of a queued job: not applied, Overtaken true"
		expect.Equal(t, "failed jobs before any run", u.failed(),
			"refused: not applied, Overtaken false; "+overtaken+"; out of runs: unknown, Overtaken false")
		successors := map[string]string{
			"redriven refusal":  "successor under a redrive key",
			"redriven and lost": "successor in doubt under a redrive key",
			"redriven doubt":    "successor in doubt under the old key",
		}
		for original, successor := range successors {
			expect.Equal(t, "the job that Redrive returns again", must(db.redrive(t, u.rows[original].ID))(t).ID, u.rows[successor].ID)
		}
		for _, name := range []string{"overtaken", "ahead of a queued job"} {
			_, err := db.redrive(t, u.rows[name].ID)
			is(t, err, sursa.ErrInvalidArgument)
		}

		is(t, u.Start(t.Context()), nil)
		defer func() { is(t, u.StopAndCancel(t.Context()), nil) }()
		for _, name := range []string{"successor under a redrive key", "successor in doubt under the old key", "content type", "queued"} {
			u.await(name, completed)
		}
		expect.Equal(t, "what the server did, in any order", strings.Join(slices.Sorted(slices.Values(u.executed(""))), "; "),
			"content type: applied; redriven doubt: replayed; redriven refusal: applied")
		executed("acme", "queued: applied")

		for _, name := range []string{"unknown create", "unknown upsert", "applied create", "successor in doubt under a redrive key"} {
			u.retry(name, completed)
		}
		executed("", "unknown create: replayed; unknown upsert: applied; applied create: replayed; redriven and lost: replayed")

		// These must go on waiting, even if they run before the job ahead of them.
		u.retry("second waiting", snoozed)
		u.retry("first waiting", snoozed)
		u.retry("unknown in a sequence", completed)
		u.await("second waiting", completed)
		u.retry("applied upsert", completed)
		u.await("behind the applied upsert", completed)
		executed("acme", "unknown in a sequence: applied; first waiting: applied; second waiting: applied; behind the applied upsert: applied")

		// The server saved the refusal under the old key, so that write needs a new one. The write in doubt must keep its key.
		for _, name := range []string{"refused", "out of runs"} {
			await(t, u, must(db.redrive(t, u.rows[name].ID))(t).ID, completed)
		}
		executed("", "refused: replayed; refused: applied; out of runs: replayed")

		// These would undo a later write or repeat one, so they must send nothing.
		u.retry("overtaken", cancelled)
		u.retry("ahead of a queued job", cancelled)
		for original, successor := range successors {
			u.retry(original, cancelled)
			reason := sursariver.StatusOf(must(u.JobGet(t.Context(), u.rows[original].ID))(t)).LastError
			if !strings.Contains(reason, fmt.Sprint("redriven as job ", u.rows[successor].ID)) {
				t.Errorf("%s was stopped by %q, and not by its own record", original, reason)
			}
		}
		executed("", "")
		executed("acme", "")
		expect.Equal(t, "requests under any other API key", len(u.server.Requests()), 0)
		expect.Equal(t, "cards", u.titles(""),
			"applied create, content type, out of runs, redriven and lost, redriven doubt, redriven refusal, refused, unknown create, unknown upsert")
		expect.Equal(t, "acme's cards", u.titles("acme"), "behind the applied upsert, overtaking, queued, second waiting")
		expect.Equal(t, "failed jobs", u.failed(), overtaken)

		cardIDs := map[string]string{}
		for _, card := range slices.Concat(u.tenant("").Cards(), u.tenant("acme").Cards()) {
			cardIDs[card.Title] = card.ID
		}
		cardIDs["applied upsert"] = cardIDs["behind the applied upsert"] // it is not sent again, so its row gives the ID
		delete(cardIDs, "overtaking")                                    // it had completed before the upgrade
		for ref, id := range cardIDs {
			stored, _ := u.results.Load(ref)
			if result, heard := stored.(sursariver.Result); !heard || result.Err != nil || result.ObjectID != id {
				t.Errorf("%s: OnResult was called %t, with error %v and ObjectID %q, want %q", ref, heard, result.Err, result.ObjectID, id)
			}
		}
	})
}
