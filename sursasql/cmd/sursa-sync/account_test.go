package main

import (
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestStateCarriesOverToAKeyThatSeesTheCards(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b"}, func(t *testing.T, r *rig) {
		tenant := r.Tenant(r.apiKey)
		r.sync().expect(t, exitOK, "2 created")
		r.AddAPIKey(r.apiKey, "second-key")
		r.RevokeAPIKey(r.apiKey)
		r.write(files{"c.md": "c"})
		expect.Contains(t, r.sync().expect(t, exitFailed, "2 unchanged, 1 left for the next run").stdout, "401 ")

		r.apiKey = "second-key"
		r.remove("b.md")
		r.sync("-delete").expect(t, exitOK, "1 created, 1 removed, 1 unchanged")
		expectBodies(t, tenant, files{"a.md": "a", "c.md": "c"})
		expect.Equal(t, "requests", r.sync().expect(t, exitOK, "2 unchanged").requests, 0)
	})
}

func TestKeyOfAnotherTenantStartsAfresh(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "2 created")
		r.write(files{"a.md": "edited"})
		r.Inject(sursatest.Fault{Status: 403})
		r.sync().expect(t, exitFailed, "1 unchanged, 1 left for the next run")

		other := r.Tenant("other-key")
		other.AddCards(sursa.Card{ExternalID: "b.md", BodyMarkdown: "theirs", ID: "theirs"}, sursa.Card{BodyMarkdown: "unnamed"}, sursa.Card{ExternalID: "x", BodyMarkdown: "x"})
		r.apiKey = "other-key"
		r.remove("b.md")
		expect.Contains(t, r.sync("-delete").expect(t, exitOK, "1 created").stderr, "sees no card of an earlier run")
		expectBodies(t, other, files{"a.md": "edited", "b.md": "theirs", "": "unnamed", "x": "x"})
		expectBodies(t, r.Fake, files{"a.md": "a", "b.md": "b"})

		r.apiKey = "first-key"
		r.sync("-delete").expect(t, exitOK, "1 changed, 1 removed")
	})
}

func TestMistypedKeyDoesNotHideTheState(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "1 created")
		r.apiKey = "mistyped"
		r.RevokeAPIKey(r.apiKey)
		expect.Contains(t, r.sync().expect(t, exitFailed, "").stderr, "401 ")

		r.apiKey = "full-tenant" // whose account gets no card, so that it proves nothing
		r.Tenant(r.apiKey).SetCardLimit(0)
		r.sync().expect(t, exitFailed, "1 left for the next run")

		r.apiKey = "second-key"
		r.sync().expect(t, exitOK, "1 unchanged")
	})
}

func TestOutageDoesNotMakeANewKeyStartAfresh(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "1 created")
		r.apiKey = "second-key"
		up := r.transport
		r.transport = roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, http.ErrServerClosed })
		expect.Contains(t, r.sync().expect(t, exitFailed, "").stderr, "could not be listed")
		r.transport = up
		r.sync().expect(t, exitOK, "1 unchanged")
	})
}

func TestKeyThatMayNotListStartsAfresh(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "1 created")
		r.apiKey = "write-only-key"
		r.Inject(sursatest.Fault{Method: http.MethodGet, Status: 403, Times: -1})
		r.sync().expect(t, exitOK, "1 created")
		expectBodies(t, r.Fake, files{"a.md": "a"})
	})
}
