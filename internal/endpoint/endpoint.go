// Package endpoint is how typed methods describe their calls to the engine.
// With a [Request], a method names its operation and has its IDs and replies checked.
package endpoint

import (
	"context"
	"fmt"

	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
)

// Request describes one call.
type Request struct {
	Name string // "Cards.Get"
	Route
	Body any // nil, or a value to encode

	ReadOnly bool   // a POST that only reads
	KeyField string // the field of Body that carries the key, in place of the header

	// Check says what the decoded reply lacks. A call with a Check needs a reply body.
	Check func(body []byte) error
	// OwnType is true if the reply is decoded into one of the SDK's types.
	OwnType bool

	// MaySend, if it is set, is asked before each send. An error ends the call.
	MaySend func(context.Context) error
	// Ledger, if it is set, gets the call's ledger when the call has ended.
	Ledger *judge.Ledger
}

// Sender makes a call. O is the engine's option type, which this package cannot import.
type Sender[O any] func(ctx context.Context, req Request, out any, opts []O) error

// Call makes a call that returns a T.
func Call[T, O any](ctx context.Context, send Sender[O], req Request, check func(*T) error, opts []O) (*T, error) {
	out := new(T)
	req.Check = func([]byte) error { return check(out) }
	return fetch(ctx, send, req, out, opts)
}

// List makes a call that returns a P, whose "items" field items gives. Null is an
// empty list, as many servers write one. A reply without the field is an error.
func List[P, T, O any](ctx context.Context, send Sender[O], req Request, items func(*P) *[]T, check func(*T) error, opts []O) (*P, error) {
	out := new(P)
	req.Check = func(body []byte) error {
		list := items(out)
		if *list == nil {
			*list = []T{}
			return Require("items", jsonbody.HasField(body, "items"))
		}
		for i := range *list {
			if err := check(&(*list)[i]); err != nil {
				return fmt.Errorf("item %d: %w", i, err)
			}
		}
		return nil
	}
	return fetch(ctx, send, req, out, opts)
}

func fetch[T, O any](ctx context.Context, send Sender[O], req Request, out *T, opts []O) (*T, error) {
	req.OwnType = true
	if err := send(ctx, req, out, opts); err != nil {
		return nil, err
	}
	return out, nil
}

// Into makes a call whose reply goes to out, or nowhere if that is nil.
func Into[O any](ctx context.Context, send Sender[O], req Request, out any, opts []O) error {
	req.Check = func([]byte) error { return nil } // any value will do, but there must be one
	return send(ctx, req, out, opts)
}

// Require reports a reply that lacks a field. Without it, a wrong guess at the
// reply's shape would come back as a zero value and no error.
func Require(field string, present bool) error {
	if !present {
		return fmt.Errorf("it has no %q", field)
	}
	return nil
}
