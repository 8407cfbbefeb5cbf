// Package interop tests the engine against idempotency servers that this project
// did not write. Run it with `make interop`.
package interop

import (
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
)

// Fiber is Fiber's idempotency middleware with its defaults. It holds a
// duplicate until the first request ends, and marks no replay.
func Fiber() sursa.Protocol {
	return sursa.Protocol{
		KeyHeader:   "X-Idempotency-Key",
		KeyLifetime: 30 * time.Minute,
		// It takes only keys of 36 characters.
		FormatKey: func(key string) string { return sursa.DeriveIdempotencyKey("fiber", key)[:36] },
	}
}

// Express is express-idempotency with its defaults. Its errors are HTML.
func Express() sursa.Protocol {
	return sursa.Protocol{
		KeyHeader: "Idempotency-Key",
		Classify: func(e *sursa.APIError) sursa.Action {
			switch e.StatusCode {
			case http.StatusConflict:
				return sursa.ActionWait
			case http.StatusExpectationFailed:
				return sursa.ActionFailUnknown
			default:
				return sursa.ActionDefault
			}
		},
	}
}
