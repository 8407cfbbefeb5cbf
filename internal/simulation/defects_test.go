package simulation

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// below is the SDK with a transport under it that undoes one of its rules.
func below(undo func(*http.Request, http.RoundTripper) (*http.Response, error)) subject {
	s := honest()
	s.wrap = func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) { return undo(r, next) })
	}
	return s
}

func keyPerAttempt(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	r.Header.Set("Idempotency-Key", sursa.NewIdempotencyKey())
	return next.RoundTrip(r)
}

// untraced is a context without its values, and so without the SDK's trace hooks.
type untraced struct{ context.Context }

func (untraced) Value(any) any { return nil }

func unboundedResends(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	free, err := http.NewRequestWithContext(untraced{r.Context()}, r.Method, r.URL.String(), bytes.NewReader(body)) //nolint:gosec // the simulated vendor
	if err != nil {
		return nil, err
	}
	free.Header = r.Header
	return next.RoundTrip(free)
}

func pagesUnnoticed(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	resp, err := next.RoundTrip(r)
	if err == nil && resp.StatusCode/100 == 2 && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		_ = resp.Body.Close()
		resp.Body = io.NopCloser(strings.NewReader("Sign in"))
	}
	return resp, err
}

func everyReplyMarked(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	resp, err := next.RoundTrip(r)
	if err == nil {
		resp.Header.Set(sursa.DefaultProtocol().Mark, "forged")
	}
	return resp, err
}

// refusalsBelieved makes each gateway's 403 pass for a status that comes before any work.
func refusalsBelieved(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	resp, err := next.RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusForbidden {
		resp.StatusCode = http.StatusUnauthorized
	}
	return resp, err
}

func TestDefectsAreCaught(t *testing.T) {
	neverApplied := honest()
	neverApplied.outcomeOf = func(err error) sursa.Outcome {
		if err == nil {
			return sursa.OutcomeApplied
		}
		return sursa.OutcomeNotApplied
	}
	for defect, r := range map[string]struct {
		subject subject
		breaks  string
	}{
		"a key for each attempt":     {below(keyPerAttempt), duplicates},
		"no bound on resends":        {below(unboundedResends), extraSends},
		"no rule on HTML":            {below(pagesUnnoticed), falseOutcomes},
		"no rule on the Mark":        {below(everyReplyMarked), falseOutcomes},
		"a 403 that is believed":     {below(refusalsBelieved), falseOutcomes},
		"failures are never applied": {neverApplied, falseOutcomes},
	} {
		total := runWorlds(t, 100_000, r.subject, func(_ uint64, example string) bool { return strings.HasPrefix(example, r.breaks) })
		t.Logf("with %s: %d %s in %d calls", defect, total[r.breaks], r.breaks, total["calls"])
		if total[r.breaks] == 0 {
			t.Errorf("with %s, found no %s", defect, r.breaks)
		}
	}
}
