package sursariver_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

const backlog = 200

// inQueue is a job that names its River queue.
type inQueue struct {
	sursariver.Args
	queue string
}

func (a inQueue) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: a.queue} }

// twoAccounts queues the backlog of the account "busy", which may send 5 requests a second,
// and then one job of the account "quiet". It works them until done, and returns the two tenants.
func twoAccounts(t *testing.T, db database, queueOf func(account string) string, done func(busy, quiet *sursatest.Fake) bool) (busy, quiet *sursatest.Fake) {
	var all []river.JobArgs
	for i := range backlog + 1 {
		args := card(t, strconv.Itoa(i))
		args.Account = "busy"
		if i == backlog {
			args.Account = "quiet"
		}
		all = append(all, inQueue{args, queueOf(args.Account)})
	}
	db.insertInTx(t, true, all...)

	server := sursatest.NewServer(t)
	busy = server.Tenant("key-of-busy")
	quiet = server.Tenant("key-of-quiet")
	busy.SetRateLimit(5)
	base := server.Client()
	q := db.newQueue(t, river.Config{}, settings{ClientFor: func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
		return base.With(sursa.WithAPIKey("key-of-" + args.Account))
	}})
	queues := q.(interface{ Queues() *river.QueueBundle }).Queues()
	for _, account := range []string{"busy", "quiet"} {
		if name := queueOf(account); name != river.QueueDefault {
			is(t, queues.Add(name, river.QueueConfig{MaxWorkers: 10}), nil)
		}
	}
	is(t, q.Start(t.Context()), nil)
	defer func() { is(t, q.StopAndCancel(t.Context()), nil) }()
	for deadline := time.Now().Add(time.Minute); !done(busy, quiet); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up with %d cards of the busy account and %d of the quiet one", len(busy.Cards()), len(quiet.Cards()))
		}
	}
	return busy, quiet
}

func TestQueueForEachAccountKeepsOneFromHoldingUpAnother(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		ownQueue := func(account string) string { return account }
		busy, _ := twoAccounts(t, db, ownQueue, func(busy, quiet *sursatest.Fake) bool {
			return len(busy.Cards()) > 0 && len(quiet.Cards()) > 0
		})
		waiting := backlog - len(busy.Cards())
		t.Logf("%d of %d jobs were still waiting", waiting, backlog)
		if waiting < backlog*9/10 {
			t.Errorf("the quiet account's job was delivered when only %d of %d were still waiting", waiting, backlog)
		}
	})
}

func TestSharedQueueLetsOneAccountHoldUpAnother(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, _ string, db database) {
		oneQueue := func(string) string { return river.QueueDefault }
		busy, quiet := twoAccounts(t, db, oneQueue, func(busy, quiet *sursatest.Fake) bool {
			return len(busy.Cards()) >= 10 || len(quiet.Cards()) > 0
		})
		if len(quiet.Requests()) > 0 {
			t.Errorf("the quiet account's job was sent after only %d of the %d before it", len(busy.Cards()), backlog)
		}
	})
}
