package sursa

import (
	"fmt"
	"iter"

	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/judge"
)

// page is the shape of every generated page type.
type page[T any] = struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// paginate follows cursors from first until one is empty, through empty pages too.
func paginate[T any, P ~page[T]](operation string, route endpoint.Route, first string, fetch func(cursor string) (*P, error)) iter.Seq2[T, error] {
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
		yield(none, newCallError(Call{Operation: operation, Method: route.Method, Path: route.Path}, judge.Open(judge.Request{Effect: judge.Reads}), endless))
	}
}
