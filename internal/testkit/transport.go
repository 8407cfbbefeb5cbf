package testkit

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
)

// TransportTo returns a Transport with Sursa's protocol that sends through via.
func TransportTo(t *testing.T, via http.RoundTripper) *sursa.Transport {
	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(BaseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
	expect.NoError(t, err)
	return transport
}

// TrackedPost creates a card within a Track.
func TrackedPost(ctx context.Context, transport *sursa.Transport, opts ...sursa.CallOption) error {
	return sursa.Track(ctx, func(ctx context.Context) error {
		return CreateByHand(ctx, &http.Client{Transport: transport}, Refunds())
	}, opts...)
}

// Things is the URL of a route that takes a key.
const Things = BaseURL + "/v1/things"

// Above returns an HTTP client whose Transport follows p at BaseURL.
func Above(t testing.TB, p sursa.Protocol, via http.RoundTripper, opts ...sursa.ClientOption) *http.Client {
	t.Helper()
	transport, err := sursa.NewTransport(p, append([]sursa.ClientOption{sursa.WithBaseURL(BaseURL), sursa.WithHTTPClient(&http.Client{Transport: via})}, opts...)...)
	expect.NoError(t, err)
	return &http.Client{Transport: transport}
}

// Through is Above with Sursa's protocol.
func Through(t testing.TB, via http.RoundTripper, opts ...sursa.ClientOption) *http.Client {
	return Above(t, sursa.DefaultProtocol(), via, opts...)
}

// Unkeyed is Sursa's protocol with no route that takes a key.
func Unkeyed() sursa.Protocol {
	p := sursa.DefaultProtocol()
	p.Keyed = func(string, string) bool { return false }
	return p
}

// Conventional is a protocol that says only that the API has keys.
func Conventional() sursa.Protocol { return sursa.Protocol{KeyLifetime: time.Hour} }

// Request has the API key. The header is a list of names and values.
func Request(ctx context.Context, method, url, body string, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+APIKey)
	for i := 0; i+1 < len(header); i += 2 {
		req.Header[header[i]] = []string{header[i+1]}
	}
	return req
}

// Fetch returns the status and the body, as "201 text".
func Fetch(client *http.Client, req *http.Request) (string, error) {
	resp, err := client.Do(req) //nolint:gosec // the tests give the address
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body)), err
}

// Typed is a Reply with a Content-Type.
func Typed(label string, status int, body string) http.HandlerFunc {
	return Reply(status, body, "Content-Type", label)
}

// Slowly sends the headers at once, and each piece after an hour.
func Slowly(label string, pieces ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", label)
		for _, piece := range pieces {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(time.Hour):
				_, _ = io.WriteString(w, piece)
			case <-r.Context().Done():
			}
		}
	}
}

// SDKError is what a vendor's client makes of an error reply.
type SDKError string

func (e SDKError) Error() string { return "vendor: " + string(e) }

// Step is a function that Track can run.
type Step = func(context.Context) error

// Sending is a vendor's client. Like stripe-go, it puts a new key on each request.
func Sending(client *http.Client, method, url, body string) Step {
	return func(ctx context.Context) error {
		got, err := Fetch(client, Request(ctx, method, url, body, "Idempotency-Key", sursa.NewIdempotencyKey()))
		if err == nil && got[0] != '2' {
			return SDKError(got)
		}
		return err
	}
}

// Posting is Sending with POST.
func Posting(client *http.Client, url, body string) Step { return Sending(client, "POST", url, body) }

// PostingNoKey is a client that leaves the key to the Transport.
func PostingNoKey(client *http.Client, url, body string) Step {
	return func(ctx context.Context) error { return ErrOf(Fetch(client, Request(ctx, "POST", url, body))) }
}

// InSequence returns the last step's error.
func InSequence(all ...Step) Step {
	return func(ctx context.Context) (err error) {
		for _, s := range all {
			err = s(ctx)
		}
		return err
	}
}

// A Post makes one POST by one way in, and returns the error that carries its outcome.
type Post func(t *testing.T, p sursa.Protocol, via http.RoundTripper, opts ...sursa.CallOption) error

// PostByDo is the Post of a Client.
func PostByDo(t *testing.T, p sursa.Protocol, via http.RoundTripper, opts ...sursa.CallOption) error {
	return NewClient(t, via, sursa.WithProtocol(p)).Do(t.Context(), "POST", "/v1/things", sursa.RawBody{Data: []byte("a")}, nil, opts...)
}

// PostByTrack is the Post of a Transport.
func PostByTrack(t *testing.T, p sursa.Protocol, via http.RoundTripper, opts ...sursa.CallOption) error {
	return sursa.Track(t.Context(), PostingNoKey(Above(t, p, via), Things, "a"), opts...)
}

// BothWays runs a subtest by Do and one by Transport, on the fake clock.
func BothWays(t *testing.T, name string, f func(t *testing.T, send Post)) {
	t.Helper()
	Bubble(t, name+" by Do", func(t *testing.T) { f(t, PostByDo) })
	Bubble(t, name+" by Transport", func(t *testing.T) { f(t, PostByTrack) })
}

// KeysOf counts the different keys that a script has seen.
func KeysOf(s *Script) int {
	keys := map[string]bool{}
	for _, seen := range s.Requests() {
		keys[seen.Key()] = true
	}
	return len(keys)
}

// FailingFirst fails as a transport does that cannot fetch a token, once next has had some requests.
func FailingFirst(next http.RoundTripper, after int) http.RoundTripper {
	return RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if after--; after < 0 {
			return nil, fmt.Errorf("%w: invalid_grant", sursa.ErrNotSent)
		}
		return next.RoundTrip(r)
	})
}
