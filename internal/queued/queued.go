// Package queued is what the outbox needs of the engine beyond its public API.
//
// The outbox is a module of its own, and a program may pair any release of it with
// a later release of this one. So treat this package's API as public: only add to it.
package queued

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/watch"
)

// Write is a request whose bytes were fixed when it was queued.
type Write struct {
	Method string
	Path   string // escaped, with any query
	Body   sursa.RawBody
}

// Ending says how a call ended, beyond what its error shows.
type Ending struct {
	Status       int // of the reply to the last send, or zero if no whole reply came
	Replayed     bool
	FromAPI      bool // that reply was not a gateway's
	SafeToResend bool // another send could not repeat the write
}

// Send is like Do, except that the route of a typed card method has that method's
// name and outcome. It asks maySend before each send, and an error from that ends the call.
func Send(ctx context.Context, client *sursa.Client, w Write, maySend func(context.Context) error, opts ...sursa.CallOption) (Ending, error) {
	in := &watch.Body{Body: w.Body, MaySend: maySend}
	var out any
	if typed, ok := findCardMethod(client, w); ok {
		card := new(sursa.Card)
		if w.Method != http.MethodDelete {
			out = card
		}
		opts = append(slices.Clip(opts), sursa.WithOperation(typed.Name), sursa.WithCheck(func() error {
			if out != nil && card.ID == "" {
				return errors.New(`it has no "id"`)
			}
			return nil
		}))
	}
	err := client.Do(ctx, w.Method, w.Path, in, out, opts...)
	last := in.Ledger.LastReply()
	return Ending{Status: last.Status, Replayed: last.Replayed, FromAPI: last.FromAPI, SafeToResend: in.Ledger.SafeToResend()}, err
}

// Operation returns the name that Send gives the call. The client may be nil.
func Operation(client *sursa.Client, w Write) string {
	if typed, ok := findCardMethod(client, w); ok {
		return typed.Name
	}
	return "Do"
}

// CheckPath returns an error if a client would refuse the path under every protocol.
func CheckPath(path string) error {
	path, query, _ := strings.Cut(path, "?")
	_, err := baseurl.Address{}.Join(path, query)
	return err
}
