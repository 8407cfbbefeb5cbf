package sursa

import (
	"context"
	"fmt"
	"iter"

	"github.com/sursa-go/sursa/internal/guess"
	"github.com/sursa-go/sursa/internal/jsonbody"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/routes"
	"github.com/sursa-go/sursa/internal/write"
)

// clientOf returns a service's client. In a zero Client the services are nil, and so is the result.
func clientOf[S ~struct{ client *Client }](service *S) *Client {
	if service == nil {
		return nil
	}
	return struct{ client *Client }(*service).client
}

// fetch makes the call of a typed method that returns a T. The check is given the value and the reply that it came from.
func fetch[T any](ctx context.Context, c *Client, op routes.Operation, in any, check func(*T, guess.Reply) error, opts []CallOption) (*T, error) {
	out := new(T)
	q := &clientRequest{op: op, in: in, out: out, ownType: true, check: func(got guess.Reply) error { return check(out, got) }}
	if err := c.send(ctx, q, opts); err != nil {
		return nil, err
	}
	return out, nil
}

// perform makes the call of a typed method whose reply goes to out, or nowhere if that is nil.
func perform(ctx context.Context, c *Client, op routes.Operation, in, out any, opts []CallOption) error {
	anyValue := func(guess.Reply) error { return nil }
	return c.send(ctx, &clientRequest{op: op, in: in, out: out, check: anyValue}, opts)
}

// checkItems checks the "items" of a reply. Null is an empty list, as many servers write one.
func checkItems[T any](items *[]T, got guess.Reply, check func(*T, guess.Reply) error) error {
	if *items == nil {
		*items = []T{}
		return got.Require("items", jsonbody.HasField(got.Body, "items"))
	}
	for i := range *items {
		if err := check(&(*items)[i], got.Item(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

// page is the shape of every generated page type.
type page[T any] = struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// checkPage checks the items of a page, and that one with no cursor is really the last.
func checkPage[T any](p *page[T], got guess.Reply, check func(*T, guess.Reply) error) error {
	if err := checkItems(&p.Items, got, check); err != nil || p.NextCursor != "" {
		return err
	}
	return got.CheckLastPage()
}

// paginate follows cursors from first until one is empty, through empty pages too.
func paginate[T any, P ~page[T]](op routes.Operation, first string, fetch func(cursor string) (*P, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		seen := map[string]bool{}
		for cursor := first; !seen[cursor]; {
			seen[cursor] = true
			fetched, err := fetch(cursor)
			if err != nil {
				yield(none, err)
				return
			}
			p := page[T](*fetched)
			for _, item := range p.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = p.NextCursor; cursor == "" {
				return
			}
		}
		endless := fmt.Errorf("%w: page %d repeats an earlier cursor, so the list would never end", ErrUnexpectedResponse, len(seen))
		read := write.Record{Ledger: judge.Open(judge.Request{Effect: judge.Reads})}
		yield(none, result{info: Call{Operation: op.Name, Method: op.Method, Path: op.Path}, record: read, cause: endless}.failure())
	}
}
