// Package peer is what the compared clients have in common. Each has a package of
// its own, so that a program can link only one.
package peer

import (
	"context"
	"net/http"
	"time"
)

// Path and APIKey are those of every request.
const (
	Path   = "/v1/cards/text"
	APIKey = "sk_bench_0123456789"
)

// Config is what a client is given.
type Config struct {
	URL       string
	Transport http.RoundTripper // nil for the client's default
	Timeout   time.Duration     // of one attempt
}

// Create creates a card under a new idempotency key, and returns its ID.
type Create func(ctx context.Context, text string) (string, error)

// Request is the body of a create.
type Request struct {
	Title        string `json:"title"`
	BodyMarkdown string `json:"body_markdown"`
}

// Card is its reply.
type Card struct {
	ID           string    `json:"id"`
	Title        string    `json:"title"`
	BodyMarkdown string    `json:"body_markdown"`
	Status       string    `json:"status"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
}
