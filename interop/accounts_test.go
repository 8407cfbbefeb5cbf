package interop_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stripe/stripe-go/v85"
	"golang.org/x/oauth2"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
)

// withAccount names the account for an API whose keys belong to the account, and not to the token.
// This Describe replaces Stripe's own, so it must read Connect's header itself.
func withAccount(p sursa.Protocol, platform string) sursa.Protocol {
	p.Describe = func(req *http.Request, _ []byte) sursa.Route {
		return sursa.Route{Account: platform + " " + req.Header.Get("Stripe-Account")}
	}
	return p
}

// refreshing returns a function that puts oauth2 above a client. Each token is new and about to expire, so every request has another.
func refreshing(t *testing.T) func(below *http.Client) *http.Client {
	var issued atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"sk_test_refreshed_%d","expires_in":1}`, issued.Add(1))
	}))
	t.Cleanup(issuer.Close)
	config := oauth2.Config{Endpoint: oauth2.Endpoint{TokenURL: issuer.URL}}
	tokens := config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: "unused"})
	return func(below *http.Client) *http.Client {
		return &http.Client{Transport: &oauth2.Transport{Source: tokens, Base: below.Transport}}
	}
}

// platform is a Stripe mock with two new connected accounts, behind a proxy that loses each write's first reply.
type platform struct {
	url        string
	direct     *stripe.Client
	own, other string
}

func newPlatform(t *testing.T, addr string) platform {
	direct := stripeClient("http://"+addr, plainClient(), 0)
	newAccount := func() string {
		account, err := direct.V1Accounts.Create(t.Context(), &stripe.AccountCreateParams{Type: new("custom")})
		noError(t, err)
		return account.ID
	}
	return platform{url: startFaultyProxy(t, addr, firstReplyLost), direct: direct, own: newAccount(), other: newAccount()}
}

// charge gives a write the same key each time, as a careful user of stripe-go would. Track's key takes its place.
func (p platform) charge(via *http.Client, account string) create {
	client := stripeClient(p.url, via, 0)
	return func(ctx context.Context, write int) error {
		params := chargeParams(ref(write), "tok_visa")
		params.SetStripeAccount(account)
		params.SetIdempotencyKey(ref(write))
		_, err := client.V1Charges.Create(ctx, params)
		return err
	}
}

func (p platform) charges(t *testing.T, account string) (n int) {
	params := new(stripe.ChargeListParams)
	params.SetStripeAccount(account)
	for _, err := range p.direct.V1Charges.List(t.Context(), params).All(t.Context()) {
		noError(t, err)
		n++
	}
	return n
}

// resends counts what came of sending each write again, first for the other account and then for its own.
type resends struct{ refusedForOther, storedInOther, acceptedForOwn, storedInOwn int }

func (p platform) resend(t *testing.T, writes int, send func(account string, write int) error) (r resends) {
	for i := range writes {
		_ = send(p.own, i) // the process ends before it has noted the result
		if errors.Is(send(p.other, i), sursa.ErrKeyScopeChanged) {
			r.refusedForOther++
		}
		if send(p.own, i) == nil {
			r.acceptedForOwn++
		}
	}
	r.storedInOwn, r.storedInOther = p.charges(t, p.own), p.charges(t, p.other)
	return r
}

func TestReceiptBelongsToTheAccount(t *testing.T) {
	const writes = 10
	addr, oauth := startNode(t, "stripe/server.js")[0], refreshing(t)
	under := func(protocol sursa.Protocol, above func(*http.Client) *http.Client) resends {
		p, receipts := newPlatform(t, addr), journal{}
		protocol.BaseURL = p.url
		return p.resend(t, writes, func(account string, write int) error {
			return receipts.track(t, p.charge(above(patientClient(t, protocol)), account), write)
		})
	}
	refreshed := under(withAccount(protocols.Stripe(), "shop"), oauth)
	fixedKey := under(protocols.Stripe(), func(c *http.Client) *http.Client { return c })
	unnamed := under(protocols.Stripe(), oauth)
	p := newPlatform(t, addr)
	control := p.resend(t, writes, func(account string, write int) error {
		return p.charge(oauth(plainClient()), account)(t.Context(), write)
	})
	t.Logf("%d writes: oauth2 with Account %+v, a fixed API key %+v, oauth2 with no Account of ours %+v, and without the SDK %+v", writes, refreshed, fixedKey, unnamed, control)

	want := resends{refusedForOther: writes, acceptedForOwn: writes, storedInOwn: writes}
	expect.Equal(t, "oauth2 with Account", refreshed, want)
	expect.Equal(t, "a fixed API key", fixedKey, want)
	// This one also shows that the token did change.
	expect.Equal(t, "oauth2 with no Account of ours", unnamed, resends{refusedForOther: writes, storedInOwn: writes})
	expect.Equal(t, "without the SDK", control, resends{storedInOther: writes, acceptedForOwn: writes, storedInOwn: writes})
}
