package protocols

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
)

// Stripe returns the rules of Stripe's v1 API, where every POST takes a key for 24
// hours. A Transport passes v2 requests and file uploads through untouched.
//
//   - Stripe saves a 500 under its key, so a replayed one ends the call with an unknown outcome.
//   - A 402 ends the call with an unknown outcome, since a declined payment may still be stored
//     as a failed charge. So does a 424, which says that a service behind Stripe failed.
//   - A key that is still in use is waited on. One that was used for a different
//     request ends the call with an unknown outcome.
//   - For any other error, the Stripe-Should-Retry header is obeyed.
//
// Each connected account, named by Stripe-Account or Stripe-Context, has its own
// key scope and pacing. A Describe of your own replaces that.
//
// An error's Code is Stripe's "code", or else its "type". Details is the whole error object.
func Stripe() sursa.Protocol {
	return sursa.Protocol{
		BaseURL:         "https://api.stripe.com",
		PathPrefix:      "/v1",
		ReplayHeader:    "Idempotent-Replayed",
		RequestIDHeader: "Request-Id",
		KeyMethods:      []string{http.MethodPost},
		KeyLifetime:     24 * time.Hour,
		Repeatable:      func(method, _ string) bool { return method == http.MethodDelete },
		Atomic:          true,
		Mark:            "Request-Id",
		DecodeError:     decodeStripeError,
		Classify:        classifyStripeError,
		Describe:        describeStripe,
	}
}

// describeStripe gives the account, which users store in a receipt's scope. Its form must never change.
func describeStripe(req *http.Request, _ []byte) sursa.Route {
	account, context := headerValue(req.Header, "Stripe-Account"), headerValue(req.Header, "Stripe-Context")
	if account == "" && context == "" {
		return sursa.Route{}
	}
	return sursa.Route{Account: sursa.DeriveIdempotencyKey("stripe-account", headerValue(req.Header, "Authorization"), account, context)}
}

// headerValue finds a header even if a client has set it under a name that is not in canonical form.
func headerValue(h http.Header, name string) string {
	values, ok := h[name]
	for spelling := range h {
		if !ok && strings.EqualFold(spelling, name) {
			values = h[spelling]
		}
	}
	return strings.Join(values, ", ")
}

type stripeError struct {
	Type, Code, Message string
	DocURL              string `json:"doc_url"`
}

// stripeErrorOf drops Unmarshal's error, so that one odd field does not hide the others.
func stripeErrorOf(e *sursa.APIError) (s stripeError) {
	_ = json.Unmarshal(e.Details, &s)
	return s
}

func decodeStripeError(e *sursa.APIError) {
	var body struct{ Error json.RawMessage }
	_ = json.Unmarshal(e.Body, &body) // a gateway's page gives nothing
	e.Details = body.Error
	s := stripeErrorOf(e)
	e.Code, e.Message, e.DocURL = sursa.Code(cmp.Or(s.Code, s.Type)), s.Message, s.DocURL
}

func classifyStripeError(e *sursa.APIError) sursa.Action {
	switch shouldRetry := e.Header.Get("Stripe-Should-Retry"); {
	case e.Code == "idempotency_key_in_use":
		return sursa.ActionWait
	case e.StatusCode == http.StatusPaymentRequired, e.StatusCode == http.StatusFailedDependency, stripeErrorOf(e).Type == "idempotency_error":
		return sursa.ActionFailUnknown
	case shouldRetry == "true":
		return sursa.ActionRetry
	case shouldRetry == "false" && e.StatusCode != http.StatusConflict: // any other 409 stays unknown
		return sursa.ActionFail
	default:
		return sursa.ActionDefault
	}
}
