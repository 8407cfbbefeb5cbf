package defaults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/protocols"
)

func after(wait time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(wait):
			kit.Created(w, r)
		case <-r.Context().Done():
		}
	}
}

func TestTransportWaitsForASlowCall(t *testing.T) {
	get := request{method: "GET"}
	for name, c := range map[string]struct {
		p            sursa.Protocol
		request      request
		takes, limit time.Duration // the limit is zero if the call works
		opts         []sursa.ClientOption
	}{
		"a long poll":        {p: sursaRules(), request: get, takes: 35 * time.Second},
		"a POST with no key": {p: noKeys(), request: post, takes: 33 * time.Second},
		"a Repeatable PUT":   {p: sursaRules(), request: put, takes: 9 * time.Minute},
		"but not for ever":   {noKeys(), post, time.Hour, 10 * time.Minute, nil},
		"nor with a key":     {sursaRules(), post, time.Hour, 30 * time.Second, nil},
		"nor if it is told":  {noKeys(), get, time.Hour, 30 * time.Second, []sursa.ClientOption{sursa.WithAttemptTimeout(30 * time.Second)}},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			server, start := kit.NewScript(t, after(c.takes)), time.Now()
			_, err := kit.Fetch(kit.Above(t, c.p, server.Transport, append(c.opts, kit.MaxAttempts(1))...), c.request.http(t.Context()))
			if c.limit == 0 {
				ended(t, err, applied, server, 1)
				return
			}
			expect.Is(t, err, sursa.ErrAttemptTimeout)
			expect.Equal(t, "wait", time.Since(start), c.limit)
		})
	}
}

const largeSize = 33 << 20

// large is a write whose body cannot be read twice.
func large(ctx context.Context, method string, body io.ReadCloser, length int64) *http.Request {
	req := request{method: method}.http(ctx)
	req.Body, req.GetBody, req.ContentLength = body, nil, length
	return req
}

func TestLargeBodyIsSentOnce(t *testing.T) {
	body := strings.Repeat("x", largeSize)
	hook := sursa.WithReceiptHook(func(context.Context, sursa.Receipt) error { return nil })
	for name, c := range map[string]struct {
		length int64
		reply  http.HandlerFunc
		opts   []sursa.CallOption
		want   sursa.Outcome
		sends  int
	}{
		"with a length":   {largeSize, kit.Created, nil, applied, 1},
		"with no length":  {-1, kit.Created, nil, applied, 1},
		"a lost reply":    {largeSize, kit.Drop, nil, unknown, 1},
		"a 429":           {largeSize, kit.Failure(429), nil, notApplied, 1},
		"never by a hook": {largeSize, kit.Created, []sursa.CallOption{hook}, notApplied, 0},
		"nor by receipt":  {largeSize, kit.Created, []sursa.CallOption{sursa.WithReceipt(sursa.Receipt{Key: "k1"})}, notApplied, 0},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			server := kit.NewScript(t, c.reply)
			ended(t, sursa.Track(t.Context(), func(ctx context.Context) error {
				return refusalOf(kit.Fetch(kit.Through(t, server.Transport), large(ctx, "POST", io.NopCloser(strings.NewReader(body)), c.length)))
			}, c.opts...), c.want, server, c.sends)
			for _, seen := range server.Requests() {
				expect.Equal(t, "bytes received", len(seen.Payload), largeSize)
			}
		})
	}
}

func TestEarlyRefusalDoesNotWaitForAPausedBody(t *testing.T) {
	for name, above := range map[string]bool{"net/http alone": false, "through a Transport": true} {
		kit.Bubble(t, name, func(t *testing.T) {
			pool := poolTo(t, func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex()
				go func() { _, _ = io.Copy(io.Discard, r.Body) }()
				time.Sleep(time.Second)
				kit.Reply(413, "", "Connection", "close", "Content-Length", "0")(w, r)
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			})
			body, producer := io.Pipe()
			defer func() { _ = producer.Close() }()
			go func() { _, _ = producer.Write(make([]byte, 8192)) }()
			client, start := &http.Client{Transport: pool}, time.Now()
			if above {
				client = kit.Through(t, pool)
			}
			got, err := kit.Fetch(client, large(kit.Within(t, time.Hour), "PUT", body, largeSize))
			expect.Equal(t, "reply", fmt.Sprint(got, err), "413 <nil>")
			expect.Between(t, "wait", time.Since(start), 0, time.Minute)
		})
	}
}

func TestSlowReadIsHandedOver(t *testing.T) {
	graphQL, subscription := protocols.GraphQL(kit.BaseURL), request{body: `{"query":"subscription { a }"}`}
	for name, c := range map[string]struct {
		p       sursa.Protocol
		request request
		label   string
	}{
		"a watch":                    {noKeys(), request{method: "GET"}, jsonType},
		"a subscription":             {graphQL, subscription, "text/event-stream"},
		"a subscription in parts":    {graphQL, subscription, "multipart/mixed; boundary=-"},
		"a subscription by GET":      {graphQL, request{method: "GET"}, "text/event-stream"},
		"a watch by a ReadOnly POST": {sursaRules(), request{path: "/v1/search"}, jsonType},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			server, start := kit.NewScript(t, kit.Slowly(c.label, "{}\n", "[]\n")), time.Now()
			resp, err := kit.Above(t, c.p, server.Transport).Do(c.request.http(t.Context()))
			expect.NoError(t, err)
			defer resp.Body.Close()
			expect.Between(t, "wait for the headers", time.Since(start), 0, time.Second)
			first := make([]byte, 3)
			expect.NoError(t, kit.ErrOf(io.ReadFull(resp.Body, first)))
			expect.Equal(t, "wait for the first event", time.Since(start), time.Hour)
			rest, err := io.ReadAll(resp.Body)
			ended(t, err, applied, server, 1)
			expect.Equal(t, "events", string(first)+string(rest), "{}\n[]\n")
		})
	}
	kit.Bubble(t, "but one that is cut at once is retried", func(t *testing.T) {
		cut := func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", jsonType)
			kit.Partly(200, kit.Drop)(w, r)
		}
		server := kit.NewScript(t, cut, marked(200, "{}"))
		ended(t, kit.ErrOf(kit.Fetch(kit.Through(t, server.Transport), request{method: "GET"}.http(t.Context()))), applied, server, 2)
	})
}

func TestPageIsAcceptedOnlyIfAskedFor(t *testing.T) {
	for accept, want := range map[string]sursa.Outcome{"text/html": applied, "application/json, Text/HTML;q=0.9": applied, "*/*": unknown, "text/html;q=0": unknown, "": unknown} {
		kit.Bubble(t, accept, func(t *testing.T) {
			server := kit.NewScript(t, kit.Typed("text/html", 200, page))
			ended(t, byTransport(t, noKeys(), server.Transport, request{header: []string{"Accept", accept}}), want, server, 1)
		})
	}
}

func TestRedirectDoesNotLoseTheWrite(t *testing.T) {
	signIn, document := kit.Typed("text/html", 200, page), marked(200, "{}")
	for _, c := range []struct {
		name   string
		status int
		accept string
		target http.HandlerFunc
		want   sursa.Outcome // applied if the client gets the GET's reply
		sends  int
	}{
		{"301", 301, "", document, notApplied, 1},
		{"302", 302, "", document, unknown, 1},
		{"302 for a browser", 302, "text/html", signIn, unknown, 1},
		{"303 to a document", 303, "", document, applied, 2},
		{"303 to a page", 303, "", signIn, unknown, 2},
		{"303 to a page that was asked for", 303, "text/html", signIn, applied, 2},
	} {
		for _, address := range []string{kit.BaseURL, "http://other.test"} {
			for _, method := range []string{"POST", "DELETE"} {
				kit.Bubble(t, fmt.Sprint(method, " ", c.name, " at ", address), func(t *testing.T) {
					server := kit.NewScript(t, kit.Reply(c.status, "", "Location", address+"/v1/next"), c.target)
					_, err := kit.Fetch(kit.Through(t, server.Transport), request{method: method, header: []string{"Accept", c.accept}}.http(t.Context()))
					ended(t, err, c.want, server, c.sends)
				})
			}
		}
	}
	to := func(status int, url string) http.HandlerFunc { return kit.Reply(status, "", "Location", url) }
	for name, c := range map[string]struct {
		request request
		steps   kit.Steps
		want    sursa.Outcome
		sends   int
	}{
		"a 303, a 302 and a page":    {post, steps(to(303, "/v1/a"), to(302, "http://other.test/b"), signIn), unknown, 3},
		"a 307 away, and then a 301": {post, steps(to(307, "http://other.test/a"), to(301, "/b"), document), unknown, 2},
		"a read's 302":               {request{method: "GET"}, steps(to(302, "/v1/a"), document), applied, 2},
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			server := kit.NewScript(t, c.steps...)
			ended(t, kit.ErrOf(kit.Fetch(kit.Through(t, server.Transport), c.request.http(t.Context()))), c.want, server, c.sends)
		})
	}
}
