// Package peer is what the compared clients have in common. Each has a package of
// its own, so that a program can link only one. There, New has the library's
// defaults, and NewTuned has what an experienced user would add.
package peer

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"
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
	Unkeyed   bool              // the route ignores idempotency keys, and the programmer knows it
}

// NewKey returns the idempotency key of a call, which is empty on a route that takes none.
func (c Config) NewKey() string {
	if c.Unkeyed {
		return ""
	}
	return uuid.NewString()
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
