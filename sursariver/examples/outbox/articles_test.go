package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

// rig is a running store, for tests of the article "a" of the account acme.
type rig struct {
	t      *testing.T
	store  *store
	server *sursatest.Server
	acme   *sursatest.Fake
}

// withRig runs a test on each database, and then checks that the cards match and that nothing is left to redrive.
func withRig(t *testing.T, test func(*testing.T, rig)) {
	onEachDatabase(t, func(t *testing.T, p place) {
		t.Parallel()
		server := sursatest.NewServer(t)
		client := server.Client(sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 1}))
		r := rig{t, newStore(t, p, client, nil), server, server.Tenant(apiKeys["acme"])}
		check(t, r.store.queue.Start(context.WithoutCancel(t.Context())))
		defer func() { check(t, r.store.queue.Stop(t.Context())) }()
		test(t, r)
		r.settle()
		checkInSync(t, r.store, server.Fake)
		if redriven, _ := redrive(t, r.store); redriven != 0 {
			t.Errorf("%d jobs were redriven at the end, want none", redriven)
		}
	})
}

func (r rig) settle() { await(r.t, "all jobs have ended", func() bool { return idle(r.t, r.store) }) }

func (r rig) save(body string) {
	check(r.t, r.store.save(r.t.Context(), "acme", "a", "Title", body))
	r.settle()
}

func (r rig) delete() {
	check(r.t, r.store.delete(r.t.Context(), "acme", "a"))
	r.settle()
}

func (r rig) refuseNext() { r.acme.Inject(sursatest.Fault{Status: http.StatusPaymentRequired}) }

func TestDeletedTextIsNeverRedriven(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.acme.SetCardLimit(0)
		r.save("withdrawn")
		r.delete()
		r.acme.SetCardLimit(-1)
		redrive(t, r.store)
		r.settle()
		for _, request := range r.acme.Requests() {
			if request.Applied && strings.Contains(string(request.Body), "withdrawn") {
				t.Error("the text of a deleted article was published")
			}
		}
	})
}

func TestCardOfAnUnknownUpsertIsDeleted(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.acme.Inject(sursatest.Fault{AfterApply: true, Status: http.StatusBadGateway})
		r.refuseNext()
		r.save("text")
		if done, _, err := r.store.progress(t.Context(), "acme"); err != nil || done != 0 || len(r.acme.Cards()) != 1 {
			t.Fatalf("want a card whose ID is not known, got %d known of %d: %v", done, len(r.acme.Cards()), err)
		}
		r.delete()
	})
}

func TestCardThatIsAlreadyGone(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		client := r.server.Client(sursa.WithAPIKey(apiKeys["acme"]))
		r.save("first")
		check(t, client.Cards.Delete(t.Context(), r.acme.Cards()[0].ID))
		r.save("second") // makes a card with a new ID
		checkInSync(t, r.store, r.server.Fake)
		check(t, client.Cards.Delete(t.Context(), r.acme.Cards()[0].ID))
		r.delete() // gets a 404
	})
}

func TestRefusedDeleteIsRedriven(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.save("text")
		r.refuseNext()
		r.delete()
		if redriven, _ := redrive(t, r.store); redriven != 1 {
			t.Errorf("%d jobs were redriven, want 1", redriven)
		}
	})
}

func TestChangeBetweenFailedAndRedriveWins(t *testing.T) {
	for name, change := range map[string]func(rig){
		"an edit":        func(r rig) { r.save("new") },
		"a refused edit": func(r rig) { r.refuseNext(); r.save("new") },
		"a delete":       rig.delete,
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r rig) {
				r.refuseNext()
				r.save("old")
				for job, err := range sursariver.Failed(t.Context(), r.store.queue) {
					check(t, err)
					change(r)
					_, err = sursariver.Redrive(t.Context(), r.store.queue, job.ID)
					check(t, err)
					return
				}
				t.Error("no job failed")
			})
		})
	}
}

func TestIDIsNeverReused(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.save("text")
		if err := r.store.save(t.Context(), "globex", "a", "Title", "text"); !errors.Is(err, errNoArticle) {
			t.Errorf("a save by another account returned %v", err)
		}
		r.delete()
		if err := r.store.save(t.Context(), "acme", "a", "Title", "text"); !errors.Is(err, errNoArticle) {
			t.Errorf("a save after the delete returned %v", err)
		}
	})
}
