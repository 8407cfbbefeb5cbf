package sursa_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

// described is Sursa's protocol, with the same Route for every request.
func described(route sursa.Route) sursa.Protocol {
	p := sursa.DefaultProtocol()
	p.Describe = func(*http.Request, []byte) sursa.Route { return route }
	return p
}

// fromBody is a protocol whose requests are their own Routes, as JSON.
func fromBody() sursa.Protocol {
	p := unkeyed()
	p.Describe = func(_ *http.Request, body []byte) (route sursa.Route) {
		_ = json.Unmarshal(body, &route)
		return route
	}
	return p
}

func TestDescribeSeesTheWholeRequestOnce(t *testing.T) {
	bothWays(t, "a POST", func(t *testing.T, send post) {
		var seen []string
		p := sursa.DefaultProtocol()
		p.Describe = func(req *http.Request, body []byte) sursa.Route {
			seen = append(seen, fmt.Sprint(req.Method, req.URL, req.Header["Authorization"], req.Header["X-Team"], string(body)))
			return sursa.Route{}
		}
		s := newScript(t, drop, created)
		noError(t, send(t, p, s.transport, sursa.WithHeader("X-Team", "t")))
		equal(t, "requests described", strings.Join(seen, "|"), "POST"+things+" [Bearer "+apiKey+"] [t]a")
		equal(t, "length of the key, which the zero Route leaves alone", len(s.requests()[1].key()), 36)
	})
	t.Run("a body that is not in memory", func(t *testing.T) {
		p, calls := sursa.DefaultProtocol(), 0
		p.Describe = func(_ *http.Request, body []byte) sursa.Route {
			calls++
			equal(t, "body is nil", body == nil, true)
			return sursa.Route{}
		}
		via := newScript(t, created).transport
		noError(t, newClient(t, via, sursa.WithProtocol(p)).Do(t.Context(), "POST", "/v1/x", uploadOf("a"), nil))
		noError(t, posting(above(t, p, via), things, strings.Repeat("x", 2<<20))(t.Context()))
		equal(t, "calls", calls, 2)
	})
}

func TestRouteNamesTheCall(t *testing.T) {
	p := described(sursa.Route{Name: "Create\nSecret"})
	bothWays(t, "unless WithOperation does", func(t *testing.T, send post) {
		says(t, send(t, p, replying(400, "")), "sursa: Create Secret: ")
		says(t, send(t, p, replying(400, ""), sursa.WithOperation("Mine")), "sursa: Mine: ")
	})
	says(t, creates()(t, newClient(t, replying(400, ""), sursa.WithProtocol(p))), "sursa: Cards.CreateText: ")
}

func TestReadOnlyRouteIsRetriedAndIsNotTheWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, drop)
		client := newClient(t, s.transport, sursa.WithProtocol(described(sursa.Route{ReadOnly: true})))
		equal(t, "result of Do", fmt.Sprint(sursa.OutcomeOf(does("POST", nil)(t, client)), len(s.requests()), s.requests()[0].key()), "not applied 5")
		equal(t, "outcome of a DELETE", sursa.OutcomeOf(does("DELETE", nil)(t, client)), unknown)
		equal(t, "outcome of a typed write", sursa.OutcomeOf(creates()(t, client)), unknown)

		s = newScript(t, drop, created)
		vendor := above(t, fromBody(), s.transport)
		query := posting(vendor, things, `{"ReadOnly":true}`)
		noError(t, sursa.Track(t.Context(), inSequence(query, posting(vendor, things, "{}"), query), sursa.WithHeader("X-Team", "t")))
		var teams string
		for _, seen := range s.requests() {
			teams += seen.Header.Get("X-Team") + ","
		}
		equal(t, "requests with Track's header", teams, ",,t,,")
		says(t, sursa.Track(t.Context(), query), "no write came through")
	})
}

func TestKeyInTheRequest(t *testing.T) {
	p := described(sursa.Route{Key: "k"})
	p.Keyed = func(string, string) bool { t.Error("Keyed was asked"); return true }
	bothWays(t, "protects the retries", func(t *testing.T, send post) {
		s := newScript(t, drop)
		err := send(t, p, s.transport)
		e := as[*sursa.CallError](t, err)
		equal(t, "result", fmt.Sprint(e.IdempotencyKey, e.Receipt.Key, e.Retryable, len(s.requests()), s.requests()[4].key()), "kktrue 5")
		noError(t, send(t, p, newScript(t, created).transport, sursa.WithReceipt(e.Receipt)))
	})
	bothWays(t, "must be the write's", func(t *testing.T, send post) {
		sent := receiptOf(t, send(t, described(sursa.Route{Key: "other"}), replying(503, "")))
		s := newScript(t, created)
		for opt, want := range map[*sursa.CallOption]sursa.Outcome{new(sursa.WithIdempotencyKey("other")): notApplied, new(sursa.WithReceipt(sent)): unknown} {
			err := send(t, p, s.transport, *opt)
			is(t, err, sursa.ErrInvalidArgument)
			says(t, err, "KeyFrom")
			equal(t, "outcome", sursa.OutcomeOf(err), want)
		}
		equal(t, "requests", len(s.requests()), 0)
		noError(t, send(t, p, s.transport, sursa.WithReceipt(sursa.Receipt{Key: "of a write that was not applied"})))
	})
	bothWays(t, "has a scope of its own", func(t *testing.T, send post) {
		ofAHeader := receiptOf(t, send(t, sursa.DefaultProtocol(), replying(503, ""), sursa.WithIdempotencyKey("k")))
		is(t, send(t, p, replying(201, ""), sursa.WithReceipt(ofAHeader)), sursa.ErrKeyScopeChanged)
	})
	bothWays(t, "cannot move", func(t *testing.T, send post) {
		moving, s := p, newScript(t, failure(409))
		moving.Classify = func(*sursa.APIError) sursa.Action { return sursa.ActionRetryNewKey }
		equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(send(t, moving, s.transport)), len(s.requests())), "not applied 1")
	})
}

// Users store these scopes in receipts. Never change them.
func TestScopesOfRoutesAreGolden(t *testing.T) {
	for want, route := range map[string]sursa.Route{
		"7a4c585ff330da1761affc8d83ea20e56d730a46afa9951682a594e931c6921b": {Account: "acct_1"},
		"8c126721463ac13a9ae56455197cf57aa32fb6c2eb71443b92f2ae9a8cb03a5f": {Key: "k"},
		"fa082086da3d4fb9a3f29a7d316e0e6fea102b890f925ce06382f90100daa58b": {Account: "acct_1", Key: "k"},
	} {
		bothWays(t, fmt.Sprint(route), func(t *testing.T, send post) {
			equal(t, "scope", receiptOf(t, send(t, described(route), replying(400, ""))).KeyScope, want)
		})
	}
}

func TestKeyFrom(t *testing.T) {
	equal(t, "outside a Track", sursa.KeyFrom(t.Context()), "")
	keyUnder := func(write step, opts ...sursa.CallOption) (key string) {
		_ = sursa.Track(t.Context(), func(ctx context.Context) error {
			key = sursa.KeyFrom(ctx)
			defer func() { equal(t, "the key at a second look", sursa.KeyFrom(ctx), key) }()
			return write(ctx)
		}, opts...)
		return key
	}
	equal(t, "a given key", keyUnder(returning(nil), sursa.WithIdempotencyKey("k")), "k")
	equal(t, "a receipt's", keyUnder(returning(nil), sursa.WithReceipt(sursa.Receipt{Key: "r"})), "r")

	s := newScript(t, created)
	client := through(t, s.transport)
	plain := keyUnder(func(ctx context.Context) error { return errOf(fetch(client, request(ctx, "POST", things, ""))) })
	besideItsOwn := keyUnder(posting(client, things, ""))
	equal(t, "the header", s.requests()[0].key(), plain)
	equal(t, "is the key of a request that has its own", s.requests()[1].key() == besideItsOwn, false)
	equal(t, "two Tracks have one key", plain == besideItsOwn, false)

	// No other request can have used the random key, so a 422 is no mismatch.
	p := fromBody()
	p.Classify = nil
	err := sursa.Track(t.Context(), func(ctx context.Context) error {
		return posting(above(t, p, replying(422, "")), things, `{"Key":"`+sursa.KeyFrom(ctx)+`"}`)(ctx)
	})
	equal(t, "outcome of a 422", sursa.OutcomeOf(err), notApplied)
}

func TestAccountTakesTheCredentialsPlace(t *testing.T) {
	for name, send := range map[string]func(t *testing.T, p sursa.Protocol, via http.RoundTripper, token string, opts ...sursa.CallOption) error{
		"Do": func(t *testing.T, p sursa.Protocol, via http.RoundTripper, token string, opts ...sursa.CallOption) error {
			return does("POST", nil, opts...)(t, newClient(t, via, sursa.WithProtocol(p), sursa.WithAPIKey(token)))
		},
		"Transport": func(t *testing.T, p sursa.Protocol, via http.RoundTripper, token string, opts ...sursa.CallOption) error {
			return sursa.Track(t.Context(), func(ctx context.Context) error {
				return errOf(fetch(above(t, p, via), request(ctx, "POST", things, "", "Authorization", "Bearer "+token)))
			}, opts...)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			acme, globex, ok := described(sursa.Route{Account: "acme"}), described(sursa.Route{Account: "globex"}), replying(201, "")
			err := send(t, acme, replying(503, ""), "first")
			omits(t, fmt.Sprintf("%v %+v", err, receiptOf(t, err)), "acme")
			resend := sursa.WithReceipt(receiptOf(t, err))
			noError(t, send(t, acme, ok, "refreshed", resend))
			is(t, send(t, globex, ok, "first", resend), sursa.ErrKeyScopeChanged)

			withoutAccount := sursa.WithReceipt(receiptOf(t, send(t, sursa.DefaultProtocol(), replying(503, ""), "first")))
			noError(t, send(t, acme, ok, "first", withoutAccount))
			is(t, send(t, acme, ok, "refreshed", withoutAccount), sursa.ErrKeyScopeChanged)
		})
	}
}

func TestRouteSaysWhichCallsArePacedTogether(t *testing.T) {
	for name, r := range map[string]struct {
		next string
		wait time.Duration
	}{
		"the same":        {`{"Account":"a","PacingScope":"s"}`, time.Minute},
		"another account": {`{"Account":"b","PacingScope":"s"}`, 0},
		"another scope":   {`{"Account":"a","PacingScope":"t"}`, 0},
	} {
		const first = `{"Account":"a","PacingScope":"s"}`
		bubble(t, name+" by Do", func(t *testing.T) {
			client, start := newClient(t, newScript(t, limited("60"), created).transport, sursa.WithProtocol(fromBody())), time.Now()
			is(t, client.Do(within(t, second), "POST", "/v1/x", json.RawMessage(first), nil), sursa.ErrRateLimited)
			noError(t, client.Do(t.Context(), "POST", "/v1/y", json.RawMessage(r.next), nil))
			equal(t, "wait", time.Since(start), r.wait)
		})
		bubble(t, name+" by Transport, with a new signature", func(t *testing.T) {
			client, start := above(t, fromBody(), newScript(t, limited("60"), created).transport), time.Now()
			noError(t, errOf(fetch(client, request(within(t, second), "POST", things, first))))
			noError(t, errOf(fetch(client, request(t.Context(), "POST", things, r.next, "Authorization", "Signed anew"))))
			equal(t, "wait", time.Since(start), r.wait)
		})
	}
}

func TestAnotherNameOrAccountIsASecondWrite(t *testing.T) {
	p := sursa.DefaultProtocol()
	p.Describe = func(req *http.Request, _ []byte) sursa.Route {
		return sursa.Route{Name: req.Header.Get("Name"), Account: req.Header.Get("Account")}
	}
	for header, requests := range map[string]int{"Name": 1, "Account": 1, "Other": 2} {
		s := newScript(t, failure(400))
		client := above(t, p, s.transport)
		with := func(value string) step {
			return func(ctx context.Context) error {
				return errOf(fetch(client, request(ctx, "POST", things, "", header, value)))
			}
		}
		is(t, sursa.Track(t.Context(), inSequence(with("a"), with("b"))), sursa.ErrBadRequest)
		equal(t, "requests when "+header+" changes", len(s.requests()), requests)
	}
}

func TestStreamIsHandedOverWhateverItsLabel(t *testing.T) {
	p := described(sursa.Route{Stream: true})
	p.Failed = func(*sursa.Response) bool { return true }
	for _, method := range []string{"GET", "POST"} {
		bubble(t, method, func(t *testing.T) {
			s := newScript(t, slowly("application/json", "{}", "{}"))
			got, err := fetch(above(t, p, s.transport), request(t.Context(), method, things, ""))
			noError(t, err)
			equal(t, "reply and requests", fmt.Sprint(got, len(s.requests())), "200 {}{}1")
		})
	}
}

func TestRPCStreamPassesThrough(t *testing.T) {
	for _, label := range []string{"application/grpc", "application/grpc+proto", "application/connect+json"} {
		bubble(t, label, func(t *testing.T) {
			body, more := io.Pipe()
			defer func() { noError(t, more.Close()) }()
			req := request(t.Context(), "POST", things, "", "Content-Type", label)
			req.Body, req.GetBody = body, nil
			noError(t, errOf(fetch(through(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				equal(t, "the request below", r, req)
				return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
			})), req)))
		})
	}
}
