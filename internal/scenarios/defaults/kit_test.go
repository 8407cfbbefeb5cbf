package defaults

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/protocols"
)

const (
	unknown    = sursa.OutcomeUnknown
	notApplied = sursa.OutcomeNotApplied
	applied    = sursa.OutcomeApplied

	jsonType = "application/json"
	page     = "<!DOCTYPE html><html><body>Sign in</body></html>"
)

// request is a POST to /v1/things unless it says otherwise. A body is JSON unless it has a label.
type request struct {
	method, path, body, label string
	header                    []string // names and values
	apiKey, address           string
}

func (r request) complete() request {
	r.method, r.path = cmp.Or(r.method, "POST"), cmp.Or(r.path, "/v1/things")
	r.apiKey, r.address = cmp.Or(r.apiKey, kit.APIKey), cmp.Or(r.address, kit.BaseURL)
	if r.body != "" {
		r.label = cmp.Or(r.label, jsonType)
	}
	return r
}

var (
	post       = request{body: `{"amount":10}`}
	corrected  = request{body: `{"amount":25}`}
	put        = request{method: "PUT", body: `{"amount":10}`}
	remove     = request{method: "DELETE"}
	sursaRules = sursa.DefaultProtocol
)

func noKeys() sursa.Protocol { return protocols.NoKeys(kit.BaseURL) }

// changed returns Sursa's protocol after an edit.
func changed(edit func(*sursa.Protocol)) sursa.Protocol {
	p := sursaRules()
	edit(&p)
	return p
}

func notAtomic() sursa.Protocol { return changed(func(p *sursa.Protocol) { p.Atomic = false }) }

func classifying(p sursa.Protocol, a sursa.Action) sursa.Protocol {
	p.Classify = func(*sursa.APIError) sursa.Action { return a }
	return p
}

// A way makes a request, and returns the error that carries its outcome.
type way func(t *testing.T, p sursa.Protocol, via http.RoundTripper, r request, opts ...sursa.CallOption) error

func byDo(t *testing.T, p sursa.Protocol, via http.RoundTripper, r request, opts ...sursa.CallOption) error {
	r = r.complete()
	for i := 0; i < len(r.header); i += 2 {
		opts = append(opts, sursa.WithHeader(r.header[i], r.header[i+1]))
	}
	client := kit.NewClient(t, via, sursa.WithProtocol(p), sursa.WithAPIKey(r.apiKey), sursa.WithBaseURL(r.address))
	return client.Do(t.Context(), r.method, r.path, sursa.RawBody{ContentType: r.label, Data: []byte(r.body)}, nil, opts...)
}

func byTransport(t *testing.T, p sursa.Protocol, via http.RoundTripper, r request, opts ...sursa.CallOption) error {
	client := kit.Above(t, p, via, sursa.WithBaseURL(r.complete().address))
	return sursa.Track(t.Context(), func(ctx context.Context) error { return refusalOf(kit.Fetch(client, r.http(ctx))) }, opts...)
}

func (r request) http(ctx context.Context) *http.Request {
	r = r.complete()
	req := kit.Request(ctx, r.method, r.address+r.path, r.body, r.header...)
	req.Header.Set("Authorization", "Bearer "+r.apiKey)
	if r.label != "" {
		req.Header.Set("Content-Type", r.label)
	}
	return req
}

// refusalOf fails on any status but a 2xx, as a vendor's client does.
func refusalOf(got string, err error) error {
	if err == nil && got[0] != '2' {
		return kit.SDKError(got)
	}
	return err
}

func bothWays(t *testing.T, name string, f func(t *testing.T, send way)) {
	t.Helper()
	kit.Bubble(t, name+" by Do", func(t *testing.T) { f(t, byDo) })
	kit.Bubble(t, name+" by Transport", func(t *testing.T) { f(t, byTransport) })
}

// row is a request, the replies that it gets, and what must come of them.
type row struct {
	name    string
	p       sursa.Protocol
	request request
	opt     sursa.CallOption
	steps   kit.Steps

	sends   int
	outcome sursa.Outcome // if it is applied, the call must succeed
	final   bool
	is      error
	says    []string
	omits   string
}

func runRows(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		bothWays(t, r.name, func(t *testing.T, send way) {
			server := kit.NewScript(t, r.steps...)
			var opts []sursa.CallOption
			if r.opt != nil {
				opts = append(opts, r.opt)
			}
			err := send(t, r.p, server.Transport, r.request, opts...)
			ended(t, err, r.outcome, server, r.sends)
			if r.outcome == applied {
				expect.NoError(t, err)
			}
			if r.final {
				expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
			}
			if r.is != nil {
				expect.Is(t, err, r.is)
			}
			expect.Says(t, err, r.says...)
			if r.omits != "" && err != nil {
				expect.Omits(t, err.Error(), r.omits)
			}
		})
	}
}

func ended(t *testing.T, err error, want sursa.Outcome, server *kit.Script, sends int) {
	t.Helper()
	if got, sent := sursa.OutcomeOf(err), len(server.Requests()); got != want || sent != sends {
		t.Errorf("outcome %v after %d sends, want %v after %d; error: %v", got, sent, want, sends, err)
	}
}

func receiptOf(t *testing.T, err error) sursa.Receipt {
	t.Helper()
	return expect.As[*sursa.CallError](t, err).Receipt
}

func steps(all ...http.HandlerFunc) kit.Steps { return all }

// marked is a reply that has the Mark of Sursa and of Surfais.
func marked(status int, body string) http.HandlerFunc {
	return kit.Reply(status, body, "X-Request-Id", "req_1", "Content-Type", jsonType)
}

func replayed(step http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Idempotency-Replayed", "true")
		w.Header().Set("Idempotent-Replayed", "true")
		step(w, r)
	}
}

// store is a server that saves its answer under each key, and replays it without comparing the requests.
type store struct {
	*kit.Script

	mu      sync.Mutex
	saved   map[string]http.HandlerFunc
	writes  int
	refusal http.HandlerFunc // if it is set, it is given and saved in the place of a write
	instead http.HandlerFunc // if it is set, a gateway gives it in the place of the reply
}

func newStore(t *testing.T) *store {
	s := &store{saved: map[string]http.HandlerFunc{}}
	s.Script = kit.NewScript(t, func(w http.ResponseWriter, r *http.Request) { s.answer(r.Header.Get("Idempotency-Key"))(w, r) })
	return s
}

func (s *store) answer(key string) http.HandlerFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply, known := s.saved[key]
	switch {
	case known && key != "":
		reply = replayed(reply)
	case s.refusal != nil:
		reply, s.saved[key] = s.refusal, s.refusal
	default:
		reply, s.saved[key] = kit.Created, kit.Created
		s.writes++
	}
	if s.instead != nil {
		return s.instead
	}
	return reply
}

func (s *store) set(refusal, instead http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal, s.instead = refusal, instead
}

func (s *store) forgetKeys() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.saved)
}

func (s *store) wroteOnce(t *testing.T) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	expect.Equal(t, "writes", s.writes, 1)
}

// inDoubt makes a write whose reply is lost, and returns its receipt.
func (s *store) inDoubt(t *testing.T, send way, p sursa.Protocol, r request) sursa.Receipt {
	t.Helper()
	s.set(nil, kit.Drop)
	defer s.set(nil, nil)
	err := send(t, p, s.Transport, r, kit.MaxAttempts(1))
	expect.Equal(t, "outcome of a lost reply", sursa.OutcomeOf(err), unknown)
	return receiptOf(t, err)
}

// refused has the server refuse post and save that answer, and returns the receipt.
func (s *store) refused(t *testing.T, send way, status int) sursa.Receipt {
	t.Helper()
	s.set(kit.Failure(status), nil)
	defer s.set(nil, nil)
	err := send(t, sursaRules(), s.Transport, post, kit.MaxAttempts(1))
	expect.Equal(t, "outcome of a refusal", sursa.OutcomeOf(err), notApplied)
	return receiptOf(t, err)
}

func (s *store) lastKey() string { return s.Requests()[len(s.Requests())-1].Key() }
