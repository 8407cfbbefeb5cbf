// Package watch lets package queued take part in a call.
package watch

import (
	"context"

	"github.com/sursa-go/sursa/internal/judge"
)

// Body is given to Do in the place of the body that it wraps.
type Body struct {
	Body any
	// MaySend is asked before each send. An error ends the call.
	MaySend func(context.Context) error
	// Ledger is set when the call has ended.
	Ledger judge.Ledger
}
