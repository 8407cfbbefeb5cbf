// Package endpoint is the door through which typed methods enter the engine.
// A method hands a [*Request] to Client.Do in place of a body, so a package
// other than the engine's can name its operations and have its IDs and replies
// checked.
package endpoint

import (
	"context"
	"fmt"
)

// Request describes one call.
type Request struct {
	Name   string   // "Cards.Get"
	Method string   // "GET"
	Route  string   // "/v1/cards/{id}"
	IDs    []string // unescaped, one for each pair of braces in Route
	Query  []Param
	Body   any // nil, or a value to encode

	ReadOnly bool   // a POST that only reads
	KeyField string // the field of Body that carries the key, in place of the header

	// Check says what the decoded reply lacks. A call with a Check needs a reply body.
	Check func() error
}

// Param is a query parameter. It is left out if its value is empty.
type Param struct{ Name, Value string }

// Doer is Client.Do. O is its option type, which this package cannot import.
type Doer[O any] func(ctx context.Context, method, path string, in, out any, opts ...O) error

// Call makes a call that returns a T.
func Call[T, O any](ctx context.Context, do Doer[O], req Request, check func(*T) error, opts []O) (*T, error) {
	out := new(T)
	req.Check = func() error { return check(out) }
	if err := do(ctx, req.Method, req.Route, &req, out, opts...); err != nil {
		return nil, err
	}
	return out, nil
}

// Into makes a call whose reply goes to out, or nowhere if that is nil.
func Into[O any](ctx context.Context, do Doer[O], req Request, out any, opts []O) error {
	req.Check = func() error { return nil } // any value fits, but there must be one
	return do(ctx, req.Method, req.Route, &req, out, opts...)
}

// Require reports a reply that lacks a field. Without it, a wrong guess at the
// reply's shape would come back as a zero value and no error.
func Require(field string, present bool) error {
	if !present {
		return fmt.Errorf("it has no %q", field)
	}
	return nil
}
