package sursa_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// Users store these. A change here would make their restarted jobs write twice.
func TestDerivedKeysAreGolden(t *testing.T) {
	for _, r := range []struct {
		args       []string
		netstrings string
		key        string
	}{
		{[]string{"sync", "42"}, "4:sync,2:42,", "a4dc2cde7c6095e02809bca0c6a7a425e56eb851994c27f1d421d17c161a195e"},
		{[]string{"sync4", "2"}, "5:sync4,1:2,", "70ff355d137ac9eee8fd35ea6e7506e5882cc1ffefc78af304a65def093552ce"},
		{[]string{""}, "0:,", "643d76d2766c1c66bf6df40630304dc3b86aa16ace3849a62e16419d2ed3cce7"},
		{[]string{"картка", "", "a,b"}, "12:картка,0:,3:a,b,", "94bb6aac705cba18d2d36bb65b07e1a70f8c1cc33d0bab4c2b6e1a41b382405d"},
	} {
		equal(t, r.netstrings, sursa.DeriveIdempotencyKey(r.args[0], r.args[1:]...), r.key)
		equal(t, "hash of "+r.netstrings, fmt.Sprintf("%x", sha256.Sum256([]byte(r.netstrings))), r.key)
	}
}

func TestKeyScope(t *testing.T) {
	scope := func(address, key string) string {
		return newClient(t, nil, sursa.WithBaseURL(address), sursa.WithAPIKey(key)).KeyScope()
	}
	const golden = "9185b9b9cad0beb424c688d0c7a10ad6bcea7670c5b15f89d94f4496d8357dc8" // stored by queued jobs
	for _, address := range []string{"https://api.test", "https://API.test:443/v1/", "HTTPS://api.test/"} {
		equal(t, address, scope(address, " key\n"), golden)
	}
	for _, other := range []string{scope("https://api.test", "key2"), scope("https://api.test/eu", "key"), scope("https://api.test:80", "key")} {
		expect.Different(t, "scopes", other, golden)
	}
}

func TestRandomKeysIgnoreTheHostsUUIDSource(t *testing.T) {
	uuid.SetRand(strings.NewReader(strings.Repeat("x", 1024)))
	defer uuid.SetRand(nil)
	a, b := sursa.NewIdempotencyKey(), sursa.NewIdempotencyKey()
	expect.Different(t, "keys", a, b)
	equal(t, "version", uuid.MustParse(a).Version(), 4)
}

func TestLostResponseIsReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true})
		var resp sursa.Response
		card, err := server.Client().Cards.CreateText(t.Context(), refunds(), sursa.WithResponseInto(&resp))
		noError(t, err)
		equal(t, "replayed", resp.Replayed, true)
		equal(t, "executions", executed(server), 1)
		equal(t, "card", card.ID, server.Cards()[0].ID)
	})
}

func TestCallsNeverShareAKey(t *testing.T) {
	server := sursatest.NewServer(t)
	client, req := server.Client(), refunds()
	_, err := client.Cards.CreateText(t.Context(), req, sursa.WithIdempotencyKey("mine"))
	noError(t, err)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if _, err := client.Cards.CreateText(t.Context(), req); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	keys := map[string]bool{}
	for _, r := range server.Requests() {
		keys[r.IdempotencyKey] = true
	}
	equal(t, "keys", len(keys), 21)
	equal(t, "cards", len(server.Cards()), 21)
}

func TestKeyInTheErrorMakesResendingSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, start := sursatest.NewServer(t), time.Now()
		server.Inject(sursatest.Fault{AfterApply: true, Times: 5})
		_, err := server.Client().Cards.CreateText(t.Context(), refunds())
		key := as[*sursa.CallError](t, err).IdempotencyKey
		says(t, err, "outcome unknown", key)

		body, err := sursa.JSONBody(refunds())
		noError(t, err)
		noError(t, server.Client().Do(t.Context(), "POST", "/v1/cards/text", body, nil, sursa.WithIdempotencyKey(key), sursa.WithResend(start)))
		equal(t, "cards", len(server.Cards()), 1)
	})
}

func TestResend(t *testing.T) {
	resend := func(t *testing.T, age time.Duration, s *script, opts ...sursa.CallOption) error {
		opts = append(opts, sursa.WithResend(time.Now().Add(-age)), sursa.WithIdempotencyKey("k"))
		_, err := newClient(t, s.transport).Cards.CreateText(t.Context(), refunds(), opts...)
		return err
	}
	bubble(t, "counts as an unknown send", func(t *testing.T) {
		err := resend(t, time.Hour, newScript(t, failure(422)))
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
		omits(t, err.Error(), "new key")
	})
	bubble(t, "is unknown even when refused", func(t *testing.T) {
		err := resend(t, time.Hour, newScript(t, created), sursa.WithAttemptTimeout(0))
		is(t, err, sursa.ErrInvalidArgument)
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
	})
	bubble(t, "is sent just under 23 hours", func(t *testing.T) {
		noError(t, resend(t, 23*time.Hour-time.Second, newScript(t, created)))
	})
	bubble(t, "is not sent at 23 hours", func(t *testing.T) {
		s := newScript(t, created)
		err := resend(t, 23*time.Hour, s)
		is(t, err, sursa.ErrKeyExpired)
		equal(t, "requests", len(s.requests()), 0)
		equal(t, "outcome", sursa.OutcomeOf(err), unknown)
		equal(t, "retryable", sursa.IsRetryable(err), false)
	})
	bubble(t, "stops when the key expires between attempts", func(t *testing.T) {
		s := newScript(t, failure(503, "Retry-After", "60"), created)
		is(t, resend(t, 23*time.Hour-time.Second, s), sursa.ErrKeyExpired, sursa.ErrServer)
		equal(t, "requests", len(s.requests()), 1)
	})
	bubble(t, "of a DELETE takes a 404 for success, at any age", func(t *testing.T) {
		client := newClient(t, newScript(t, failure(404)).transport)
		noError(t, client.Cards.Delete(t.Context(), "a", sursa.WithIdempotencyKey("k"), sursa.WithResend(time.Now().Add(-99*time.Hour))))
	})
}

func TestKeyExpiresWithinOneCallOnlyIfItsOutcomeIsUnknown(t *testing.T) {
	slow := sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 30 * time.Hour, MaxDelay: 30 * time.Hour})
	for status, want := range map[int]error{503: sursa.ErrKeyExpired, 429: nil} {
		bubble(t, fmt.Sprint(status), func(t *testing.T) {
			_, err := newClient(t, newScript(t, failure(status), created).transport, slow).Cards.CreateText(t.Context(), refunds())
			is(t, err, want)
		})
	}
}
