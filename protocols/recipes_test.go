package protocols_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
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

// recipe adds to protocols.NoKeys. The guide to other APIs prints each but for its last line.
type recipe func(p *sursa.Protocol) error

func recipeForPromises(p *sursa.Protocol) (err error) {
	p.Atomic, p.Mark = true, "X-Request-Id"
	p.DecodeError = func(e *sursa.APIError) {
		var body struct{ Code sursa.Code }
		_ = json.Unmarshal(e.Body, &body) // a gateway's page gives no code
		e.Code = body.Code
	}
	p.Repeatable, err = protocols.Routes("PUT /v1/users/{id}", "DELETE /v1/users/{id}")
	return err
}

func recipeForPayPal(p *sursa.Protocol) (err error) {
	p.KeyHeader, p.KeyLifetime = "PayPal-Request-Id", 6*time.Hour
	p.Keyed, err = protocols.Routes("POST /v2/checkout/orders")
	return err
}

func recipeForAzure(p *sursa.Protocol, firstSent time.Time) (_ sursa.CallOption, err error) {
	p.KeyHeader, p.KeyLifetime = "Repeatability-Request-ID", 5*time.Minute
	p.Keyed, err = protocols.Routes("POST /rooms")
	withTime := sursa.WithHeader("Repeatability-First-Sent", firstSent.UTC().Format(http.TimeFormat))
	return withTime, err
}

func recipeForSquareAndGoogle(p *sursa.Protocol) error {
	p.Describe = func(req *http.Request, body []byte) sursa.Route {
		var fields struct {
			Key string `json:"idempotency_key"`
		}
		_ = json.Unmarshal(body, &fields)
		return sursa.Route{Key: cmp.Or(fields.Key, req.URL.Query().Get("requestId"), req.URL.Query().Get("request_id"))}
	}
	p.Classify = func(e *sursa.APIError) sursa.Action {
		if strings.Contains(string(e.Body), `"IDEMPOTENCY_KEY_REUSED"`) {
			return sursa.ActionFailUnknown // Square has another request under this key
		}
		return sursa.ActionDefault
	}
	return nil
}

func recipeForGoCardless(p *sursa.Protocol) (err error) {
	p.Keyed, err = protocols.Routes("POST /payments")
	p.Classify = func(e *sursa.APIError) sursa.Action {
		if e.StatusCode == 409 && strings.Contains(string(e.Body), `"idempotent_creation_conflict"`) {
			return sursa.ActionApplied
		}
		return sursa.ActionDefault
	}
	return err
}

// A part of a recipe would still compile, so the check of the guide's code cannot see a line that is left out.
func TestGuidePrintsEachRecipeWhole(t *testing.T) {
	squeezed := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	source, err := os.ReadFile("recipes_test.go")
	expect.NoError(t, err)
	guide, err := os.ReadFile("../docs/other-apis.md")
	expect.NoError(t, err)
	recipes := regexp.MustCompile(`(?ms)^func (recipeFor\w+)[^\n]*\n(.*?)^\treturn`).FindAllStringSubmatch(string(source), -1)
	expect.Equal(t, "recipes", len(recipes), 5)
	for _, r := range recipes {
		if !strings.Contains(squeezed(string(guide)), squeezed("```go "+r[2]+"```")) {
			t.Errorf("the guide has no block with all of %s", r[1])
		}
	}
}

func undisturbed(below http.RoundTripper) http.RoundTripper { return below }

// cook follows a recipe, and returns a client of handler. It needs a synctest bubble.
func cook(t *testing.T, r recipe, disturb func(http.RoundTripper) http.RoundTripper, handler http.HandlerFunc) *sursa.Client {
	server := pipenet.Serve(handler)
	t.Cleanup(server.Close)
	p := protocols.NoKeys("http://api.test")
	expect.NoError(t, r(&p))
	client, err := sursa.NewClient(sursa.WithProtocol(p), sursa.WithAPIKey("k"), sursa.WithBaseURL("http://api.test"),
		sursa.WithHTTPClient(&http.Client{Transport: disturb(&http.Transport{DialContext: server.Dial})}))
	expect.NoError(t, err)
	return client
}

func answerJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Request-Id", "req_1")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func TestRecipesStoreEachWriteOnce(t *testing.T) {
	header := func(name string) func(*http.Request) string {
		return func(r *http.Request) string { return r.Header.Get(name) }
	}
	query := func(name string) func(*http.Request) string {
		return func(r *http.Request) string { return r.URL.Query().Get(name) }
	}
	body := func(r *http.Request) string {
		data, _ := io.ReadAll(r.Body)
		return string(data)
	}
	guid := regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	guidAndTime := func(r *http.Request) string {
		if _, err := http.ParseTime(r.Header.Get("Repeatability-First-Sent")); err != nil {
			return ""
		}
		return guid.FindString(r.Header.Get("Repeatability-Request-ID"))
	}
	for name, r := range map[string]struct {
		recipe             recipe // nil for Azure's, which also gives an option
		method, path, body string
		keyOf              func(*http.Request) string // where the server looks
		repeat             int                        // its status for a key that it knows
	}{
		"a repeatable PUT":    {recipeForPromises, "PUT", "/v1/users/7", "{}", func(r *http.Request) string { return r.URL.Path }, 200},
		"PayPal":              {recipeForPayPal, "POST", "/v2/checkout/orders", "{}", header("PayPal-Request-Id"), 200},
		"Square":              {recipeForSquareAndGoogle, "POST", "/v2/payments", `{"idempotency_key":"k"}`, body, 200},
		"Google's request_id": {recipeForSquareAndGoogle, "POST", "/v1/things?request_id=k", "{}", query("request_id"), 200},
		"Google's requestId":  {recipeForSquareAndGoogle, "POST", "/v1/things?requestId=k", "{}", query("requestId"), 200},
		"GoCardless":          {recipeForGoCardless, "POST", "/payments", "{}", header("Idempotency-Key"), 409},
		"Azure":               {nil, "POST", "/rooms", "{}", guidAndTime, 201},
	} {
		t.Run(name, func(t *testing.T) {
			sursatest.EachFault(t, func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper) {
				synctest.Test(t, func(t *testing.T) {
					var opts []sursa.CallOption
					follow := r.recipe
					if follow == nil {
						follow = func(p *sursa.Protocol) error {
							withTime, err := recipeForAzure(p, time.Now())
							opts = append(opts, withTime)
							return err
						}
					}
					stored, known := 0, map[string]bool{}
					client := cook(t, follow, disturb, func(w http.ResponseWriter, req *http.Request) {
						switch key := r.keyOf(req); {
						case key == "" || !known[key]:
							stored, known[key] = stored+1, true
							answerJSON(w, http.StatusOK, "{}")
						case r.repeat == http.StatusConflict:
							answerJSON(w, r.repeat, `{"error":{"errors":[{"reason":"idempotent_creation_conflict"}]}}`)
						default:
							answerJSON(w, r.repeat, "{}")
						}
					})
					err := client.Do(t.Context(), r.method, r.path, json.RawMessage(r.body), nil, opts...)
					synctest.Wait()
					expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeApplied)
					expect.Equal(t, "writes stored", stored, 1)
				})
			})
		})
	}
}

func TestRecipesClaimNoOtherRoute(t *testing.T) {
	for request, r := range map[string]recipe{
		"PUT /v1/tokens":                      recipeForPromises,
		"POST /v2/invoicing/invoices":         recipeForPayPal,
		"POST /v2/payments":                   recipeForSquareAndGoogle, // it has no key
		"POST /payments/PM123/actions/cancel": recipeForGoCardless,
		// Azure's guide says that this route is protected, but its OpenAPI file lists neither header.
		"POST /emails:send": func(p *sursa.Protocol) error { _, err := recipeForAzure(p, time.Now()); return err },
	} {
		t.Run(request, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stored := 0
				client := cook(t, r, undisturbed, func(w http.ResponseWriter, _ *http.Request) {
					stored++
					w.WriteHeader(http.StatusBadGateway)
				})
				method, path, _ := strings.Cut(request, " ")
				err := client.Do(t.Context(), method, path, struct{}{}, nil)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
				expect.Equal(t, "writes stored", stored, 1)
			})
		})
	}
}

func TestPromisesRecipeTellsTheAPIFromAGateway(t *testing.T) {
	for name, r := range map[string]struct {
		answer http.HandlerFunc
		want   sursa.Outcome
	}{
		"the API's 200":   {func(w http.ResponseWriter, _ *http.Request) { answerJSON(w, 200, "{}") }, sursa.OutcomeApplied},
		"a gateway's 200": {func(http.ResponseWriter, *http.Request) {}, sursa.OutcomeUnknown},
		"the API's 400":   {func(w http.ResponseWriter, _ *http.Request) { answerJSON(w, 400, `{"code":"invalid"}`) }, sursa.OutcomeNotApplied},
		"a gateway's 403": {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "blocked", http.StatusForbidden) }, sursa.OutcomeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := cook(t, recipeForPromises, undisturbed, r.answer).Do(t.Context(), "POST", "/v1/users", struct{}{}, nil)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), r.want)
			})
		})
	}
}

func TestSquaresReusedKeyIsUnknown(t *testing.T) {
	for name, r := range map[string]recipe{
		"as printed": recipeForSquareAndGoogle,
		"with Atomic": func(p *sursa.Protocol) error {
			p.Atomic, p.DecodeError = true, func(e *sursa.APIError) { e.Code = "IDEMPOTENCY_KEY_REUSED" }
			return recipeForSquareAndGoogle(p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := cook(t, r, undisturbed, func(w http.ResponseWriter, _ *http.Request) {
					answerJSON(w, http.StatusBadRequest, `{"errors":[{"category":"INVALID_REQUEST_ERROR","code":"IDEMPOTENCY_KEY_REUSED"}]}`)
				})
				err := client.Do(t.Context(), "POST", "/v2/payments", json.RawMessage(`{"idempotency_key":"k"}`), nil)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
				expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
				expect.Omits(t, err.Error(), "new key")
			})
		})
	}
}

func TestIETFRecipeEndsTheServersOwnConflictAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		byCode := func(p *sursa.Protocol) error {
			*p = protocols.IETF(p.BaseURL)
			draft := p.Classify
			p.Classify = func(e *sursa.APIError) sursa.Action {
				if e.Code == "https://example.com/problems/email-taken" {
					return sursa.ActionReject
				}
				return draft(e)
			}
			return nil
		}
		requests := 0
		client := cook(t, byCode, undisturbed, func(w http.ResponseWriter, _ *http.Request) {
			requests++
			answerJSON(w, http.StatusConflict, `{"type":"https://example.com/problems/email-taken"}`)
		})
		err := client.Do(t.Context(), "POST", "/users", struct{}{}, nil)
		expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeNotApplied)
		expect.Equal(t, "requests", requests, 1)
	})
}
