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
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// The files testdata/af36091-*.json hold the rows that the worker of that commit left in one
// database. Users have such rows, so never change them. These are their names, by sequence:
//
//	acme a    unknown create (its reply was lost), first waiting, cancelled while waiting, second waiting
//	globex a  unknown upsert (its reply was lost)
//	globex    applied create (OnResult failed), which is in no sequence
//	acme b    applied upsert (OnResult failed), behind the applied upsert
//	globex c  overtaken (402), overtaking (completed)
//	globex d  refused (402)
//	globex e  redriven (402), successor
//	acme d    queued
//
// A job's name is also its Ref and its card's title, except that the successor has those of the job that it replaces.

// releasedRow keeps its ID, since that gives a sequence its order and another row may refer to it.
type releasedRow struct {
	storedRow
	ID int64
}

// upgrade is the database and the server as af36091 left them, and a worker of today.
type upgrade struct {
	t *testing.T
	queue
	db      database
	rows    map[string]releasedRow
	server  *sursatest.Server
	clients map[string]*sursa.Client // by account
	earlier map[string]int           // how many requests each account had sent before the upgrade
	results sync.Map                 // by Args.Key
}

func newUpgrade(t *testing.T, db database) *upgrade {
	u := &upgrade{t: t, db: db, server: sursatest.NewServer(t), clients: map[string]*sursa.Client{}, earlier: map[string]int{}}
	is(t, json.Unmarshal(must(os.ReadFile("testdata/af36091-"+strings.ToLower(path.Base(t.Name()))+".json"))(t), &u.rows), nil)
	for _, row := range slices.SortedFunc(maps.Values(u.rows), func(a, b releasedRow) int { return cmp.Compare(a.ID, b.ID) }) {
		if row.State == retryable || row.State == snoozed {
			row.ScheduledAt = new(time.Now().Add(time.Hour)) // so that only the test or the job before it can start it
		} else {
			row.ScheduledAt = new(time.Now().Add(-time.Minute))
		}
		expect.Equal(t, "restored ID", row.restore(t, db).id, row.ID)
	}

	// The rows grow older, so their keys must not.
	const century = 100 * 365 * 24 * time.Hour
	ageless := sursa.DefaultProtocol()
	ageless.KeyLifetime = century
	for _, account := range []string{"acme", "globex"} {
		u.tenant(account)
		u.clients[account] = u.server.Client(once(), sursa.WithProtocol(ageless), sursa.WithAPIKey("key-of-"+account))
	}
	for _, name := range []string{"unknown create", "unknown upsert", "applied create", "applied upsert", "overtaking"} {
		args := u.args(name)
		is(t, u.clients[args.Account].Do(t.Context(), args.Method, args.Path, json.RawMessage(args.Body), nil, sursa.WithIdempotencyKey(args.Key)), nil)
		u.earlier[args.Account]++
	}

	u.queue = db.newQueue(t, river.Config{}, settings{
		MaxResendAge: century,
		ClientFor: func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
			return u.clients[args.Account], nil
		},
		OnResult: func(_ context.Context, result sursariver.Result) error {
			u.results.Store(result.Args.Key, result)
			return nil
		},
	})
	return u
}

// tenant gets only the requests that have the account's API key.
func (u *upgrade) tenant(account string) *sursatest.Fake { return u.server.Tenant("key-of-" + account) }

// args reads a row without the library's own decoder, which is under test.
func (u *upgrade) args(name string) sursariver.Args {
	var stored struct {
		Method, Path, Key, Account string
		Body                       struct{ Base64 []byte }
	}
	is(u.t, json.Unmarshal(u.rows[name].Args, &stored), nil)
	return sursariver.Args{Method: stored.Method, Path: stored.Path, Key: stored.Key, Account: stored.Account, Body: stored.Body.Base64}
}

// retry runs a job now, and waits until that run has left it in a state.
func (u *upgrade) retry(name string, state rivertype.JobState) {
	u.t.Helper()
	must(u.JobRetry(u.t.Context(), u.rows[name].ID))(u.t)
	u.await(name, state)
}

func (u *upgrade) await(name string, state rivertype.JobState) {
	u.t.Helper()
	await(u.t, u, u.rows[name].ID, state)
}

// sent names the jobs that an account has sent since the upgrade, each with what the server did.
// A request counts as a job's only if it has that job's method, path and bytes, and a create's key.
func (u *upgrade) sent(account string) []string {
	var sent []string
	for _, r := range u.tenant(account).Requests()[u.earlier[account]:] {
		job := fmt.Sprintf("%s %s %s %s", r.Method, r.Path, r.IdempotencyKey, r.Body)
		for name := range u.rows {
			args := u.args(name)
			hasKey := args.Method == "PUT" || args.Key == r.IdempotencyKey
			if hasKey && args.Method == r.Method && args.Path == r.Path && string(args.Body) == string(r.Body) {
				job = name
			}
		}
		switch {
		case r.Replayed:
			job += ": replayed"
		case r.Applied:
			job += ": applied"
		}
		sent = append(sent, job)
	}
	return sent
}

func (u *upgrade) titles(account string) string {
	var titles []string
	for _, card := range u.tenant(account).Cards() {
		titles = append(titles, card.Title)
	}
	slices.Sort(titles)
	return strings.Join(titles, ", ")
}

// failed names the jobs that Failed lists, each with its status.
func (u *upgrade) failed() string {
	names := map[int64]string{}
	for name, row := range u.rows {
		names[row.ID] = name
	}
	var failed []string
	for _, job := range u.db.failed(u.t) {
		status := sursariver.StatusOf(job)
		failed = append(failed, fmt.Sprintf("%s: %v, Overtaken %t", names[job.ID], status.Outcome, status.Overtaken))
	}
	return strings.Join(failed, "; ")
}

func TestRowsWithAccountsAndSequencesFinishCorrectly(t *testing.T) {
	const (
		cancelled = rivertype.JobStateCancelled
		failed    = "cancelled while waiting: not applied, Overtaken true; overtaken: not applied, Overtaken true; refused: not applied, Overtaken false"
	)
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		u := newUpgrade(t, db)
		expect.Equal(t, "failed jobs before any run", u.failed(), failed)
		expect.Equal(t, "the job that Redrive returns again", must(db.redrive(t, u.rows["redriven"].ID))(t).ID, u.rows["successor"].ID)
		is(t, u.Start(t.Context()), nil)
		defer func() { is(t, u.StopAndCancel(t.Context()), nil) }()
		u.await("successor", completed)
		u.await("queued", completed)

		// These must go on waiting, even if they run before the jobs ahead of them.
		u.retry("second waiting", snoozed)
		u.retry("first waiting", snoozed)
		u.retry("behind the applied upsert", snoozed)

		u.retry("unknown create", completed)
		u.await("second waiting", completed)
		u.retry("applied upsert", completed)
		u.await("behind the applied upsert", completed)
		u.retry("unknown upsert", completed)
		u.retry("applied create", completed)

		// These would undo a later write or repeat one, so they must send nothing.
		u.retry("overtaken", cancelled)
		u.retry("cancelled while waiting", cancelled)
		u.retry("redriven", cancelled)
		reason := sursariver.StatusOf(must(u.JobGet(t.Context(), u.rows["redriven"].ID))(t)).LastError
		if !strings.Contains(reason, fmt.Sprint("redriven as job ", u.rows["successor"].ID)) {
			t.Errorf("the redriven job was stopped by %q, and not by its own record", reason)
		}

		expect.Equal(t, "acme's requests", strings.Join(u.sent("acme"), "; "),
			"queued: applied; unknown create: replayed; first waiting: applied; second waiting: applied; behind the applied upsert: applied")
		expect.Equal(t, "globex's requests", strings.Join(u.sent("globex"), "; "), "successor: applied; unknown upsert: applied; applied create: replayed")
		expect.Equal(t, "requests under any other API key", len(u.server.Requests()), 0)
		expect.Equal(t, "acme's cards", u.titles("acme"), "behind the applied upsert, queued, second waiting, unknown create")
		expect.Equal(t, "globex's cards", u.titles("globex"), "applied create, overtaking, redriven, unknown upsert")
		expect.Equal(t, "failed jobs", u.failed(), failed)

		// The applied upsert is not sent again, and its old row does not have the card's ID.
		for name, hasID := range map[string]bool{"unknown create": true, "unknown upsert": true, "applied create": true, "applied upsert": false, "successor": true} {
			stored, _ := u.results.Load(u.args(name).Key)
			result, heard := stored.(sursariver.Result)
			if !heard || result.Err != nil || (result.ObjectID != "") != hasID {
				t.Errorf("%s: OnResult was called %t, with error %v and ObjectID %q", name, heard, result.Err, result.ObjectID)
			}
		}
	})
}
