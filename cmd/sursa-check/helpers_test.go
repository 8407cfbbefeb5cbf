package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	testKey = "sk_test_0123456789"
	private = "Confidential"
)

// alteration handles a request in place of the fake, which it may call.
type alteration func(w http.ResponseWriter, r *http.Request, fake http.Handler)

func unaltered(w http.ResponseWriter, r *http.Request, fake http.Handler) { fake.ServeHTTP(w, r) }

// on applies an alteration to the requests whose method and path start with route.
func on(route string, alter alteration) alteration {
	return func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		if !strings.HasPrefix(r.Method+" "+r.URL.Path+"$", route) {
			fake.ServeHTTP(w, r)
			return
		}
		alter(w, r, fake)
	}
}

func answer(status int) alteration {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) }
}

func editReply(edit func(*httptest.ResponseRecorder)) alteration {
	return func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		reply := httptest.NewRecorder()
		fake.ServeHTTP(reply, r)
		edit(reply)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
}

func inReply(old, replacement string) alteration {
	return editReply(func(reply *httptest.ResponseRecorder) {
		reply.Body = bytes.NewBufferString(strings.ReplaceAll(reply.Body.String(), old, replacement))
	})
}

func dropHeader(name string) alteration {
	return editReply(func(reply *httptest.ResponseRecorder) { reply.Header().Del(name) })
}

// inRequest replaces text in the query and the body.
func inRequest(old, replacement string) alteration {
	return func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), old, replacement)))
		r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, old, replacement)
		fake.ServeHTTP(w, r)
	}
}

// ignoreKey ignores the idempotency key if the body has the text in it.
func ignoreKey(text string) alteration {
	return func(w http.ResponseWriter, r *http.Request, fake http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.Contains(string(body), text) {
			r.Header.Del("Idempotency-Key")
		}
		fake.ServeHTTP(w, r)
	}
}

// account returns a fake with two cards of the customer's.
func account() *sursatest.Fake {
	f := sursatest.New()
	stamp := sursa.Timestamp{}
	stamp.Time = stamp.AddDate(2000, 0, 0)
	for _, id := range []string{"theirs_1", "theirs_2"} {
		f.AddCards(sursa.Card{ID: id, Title: private, BodyMarkdown: private, Status: "ready", CreatedAt: stamp, UpdatedAt: stamp})
	}
	f.SetChat(func(sursa.ChatRequest) sursa.ChatAnswer {
		return sursa.ChatAnswer{Text: private + " answer", Sources: []sursa.ChatSource{{CardID: "theirs_1", Title: private}}}
	})
	return f
}

type result struct {
	status         int
	stdout, stderr string
}

// names returns the checks that had a verdict.
func (r result) names(v verdict) (names []string) {
	for line := range strings.Lines(r.stdout) {
		if words := strings.Fields(line); words[0] == string(v) {
			names = append(names, strings.TrimSuffix(words[1], ":"))
		}
	}
	return names
}

// runAgainst runs the command in memory, and checks what must hold for every run.
func runAgainst(ctx context.Context, t *testing.T, f *sursatest.Fake, alter alteration, args ...string) result {
	t.Helper()
	server := pipenet.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { alter(w, r, f) }))
	defer server.Close()
	before := f.Cards()
	var stdout, stderr strings.Builder
	status := run(ctx, args, testKey, &stdout, &stderr, sursa.WithBaseURL("http://sursa.test"),
		sursa.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: server.Dial}}))
	r := result{status, stdout.String(), stderr.String()}

	for _, secret := range []string{testKey, "whsec_", private} {
		if strings.Contains(r.stdout+r.stderr, secret) {
			t.Errorf("the output shows %q:\n%s%s", secret, r.stdout, r.stderr)
		}
	}
	if len(r.names(passed))+len(r.names(failed))+len(r.names(skipped)) != strings.Count(r.stdout, "\n") {
		t.Errorf("a line has no verdict:\n%s", r.stdout)
	}
	after := f.Cards()
	if len(after) < len(before) || encode(after[:len(before)]) != encode(before) {
		t.Errorf("the customer's cards changed to %+v", after)
	}
	if left := len(after) - len(before) + len(f.Webhooks()); (left > 0) != slices.Contains(r.names(failed), "cleanup") {
		t.Errorf("%d objects are left, and the output is:\n%s", left, r.stdout)
	}
	return r
}

func (r result) expect(t *testing.T, status int, failures string) {
	t.Helper()
	if got := strings.Join(r.names(failed), " "); got != failures || r.status != status {
		t.Errorf("status %d and failures %q, want %d and %q:\n%s%s", r.status, got, status, failures, r.stdout, r.stderr)
	}
}

func cardsOf(fake http.Handler) []sursa.Card { return fake.(*sursatest.Fake).Cards() }
