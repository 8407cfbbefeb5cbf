package protocols_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursatest"
)

// The guide to other APIs quotes these recipes.

func keyInAHeader(p *sursa.Protocol) {
	p.KeyHeader, p.KeyLifetime = "PayPal-Request-Id", 6*time.Hour
	p.Keyed = func(method, path string) bool { return method == "POST" && path == "/v2/checkout/orders" }
}

func keyInTheRequest(p *sursa.Protocol) {
	p.Describe = func(req *http.Request, body []byte) sursa.Route {
		var fields struct {
			Key string `json:"idempotency_key"`
		}
		_ = json.Unmarshal(body, &fields)
		return sursa.Route{Key: cmp.Or(fields.Key, req.URL.Query().Get("request_id"))}
	}
}

func alreadyCreated(p *sursa.Protocol) {
	p.Keyed = func(_, path string) bool { return path == "/payments" }
	p.Classify = func(e *sursa.APIError) sursa.Action {
		if e.StatusCode == 409 && strings.Contains(string(e.Body), `"idempotent_creation_conflict"`) {
			return sursa.ActionApplied
		}
		return sursa.ActionDefault
	}
}

func twoHeaders(p *sursa.Protocol, firstSent time.Time) sursa.CallOption {
	p.KeyHeader, p.KeyLifetime = "Repeatability-Request-ID", 5*time.Minute
	p.Keyed = func(_, path string) bool { return path == "/emails:send" }
	withTime := sursa.WithHeader("Repeatability-First-Sent", firstSent.UTC().Format(http.TimeFormat))
	return withTime
}

func TestRecipesStoreEachWriteOnce(t *testing.T) {
	header := func(names ...string) func(*http.Request) string {
		return func(r *http.Request) (key string) {
			for _, name := range names {
				if r.Header.Get(name) == "" {
					return ""
				}
				key += r.Header.Get(name)
			}
			return key
		}
	}
	body := func(r *http.Request) string {
		data, _ := io.ReadAll(r.Body)
		return string(data)
	}
	var repeatable sursa.Protocol
	withTime := twoHeaders(&repeatable, time.Now())
	for name, r := range map[string]struct {
		recipe     func(*sursa.Protocol)
		path, body string
		keyOf      func(*http.Request) string // where the server looks
		repeat     int                        // its status for a key that it knows
	}{
		"a header":        {keyInAHeader, "/v2/checkout/orders", "{}", header("PayPal-Request-Id"), 200},
		"the body":        {keyInTheRequest, "/v2/payments", `{"idempotency_key":"k"}`, body, 200},
		"the query":       {keyInTheRequest, "/v1/things?request_id=k", "{}", func(r *http.Request) string { return r.URL.RawQuery }, 200},
		"already created": {alreadyCreated, "/payments", "{}", header("Idempotency-Key"), 409},
		"two headers":     {func(p *sursa.Protocol) { *p = repeatable }, "/emails:send", "{}", header("Repeatability-Request-ID", "Repeatability-First-Sent"), 200},
	} {
		t.Run(name, func(t *testing.T) {
			sursatest.EachFault(t, func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper) {
				synctest.Test(t, func(t *testing.T) {
					stored, known := 0, map[string]bool{}
					server := pipenet.Serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
						if key := r.keyOf(req); key != "" && known[key] {
							http.Error(w, `{"reason":"idempotent_creation_conflict"}`, r.repeat)
						} else {
							stored, known[key] = stored+1, true
						}
					}))
					p := protocols.NoKeys("http://api.test")
					r.recipe(&p)
					client, err := sursa.NewClient(sursa.WithProtocol(p), sursa.WithAPIKey("k"), sursa.WithBaseURL("http://api.test"),
						sursa.WithHTTPClient(&http.Client{Transport: disturb(&http.Transport{DialContext: server.Dial})}))
					expect.NoError(t, err)
					err = client.Do(t.Context(), "POST", r.path, json.RawMessage(r.body), nil, withTime)
					server.Close()
					expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeApplied)
					expect.Equal(t, "writes stored", stored, 1)
				})
			})
		})
	}
}
