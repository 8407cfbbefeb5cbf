// Package queued is what the outbox needs of the engine beyond its public API.
//
// The outbox is a module of its own, and a program may pair any release of it with
// a later release of this one. So treat this package's API as public: only add to it.
package queued

import (
	"context"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/judge"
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
	var ledger judge.Ledger
	req := endpoint.Request{Body: w.Body, MaySend: maySend, Ledger: &ledger}
	req.Method = w.Method
	req.Path, req.Query, _ = strings.Cut(w.Path, "?")

	call := sendUntyped
	if typed, ok := findCardMethod(client, w); ok {
		req.Name, call = typed.name, typed.call
	}
	err := call(ctx, endpoint.SenderOf(client), req, opts)
	last := ledger.LastReply()
	return Ending{Status: last.Status, Replayed: last.Replayed, FromAPI: last.FromAPI, SafeToResend: ledger.SafeToResend()}, err
}

type sender = endpoint.Sender[sursa.CallOption]

func sendUntyped(ctx context.Context, send sender, req endpoint.Request, opts []sursa.CallOption) error {
	return send(ctx, req, nil, opts)
}

// Operation returns the name that Send gives the call. The client may be nil.
func Operation(client *sursa.Client, w Write) string {
	if typed, ok := findCardMethod(client, w); ok {
		return typed.name
	}
	return "Do"
}

// CheckPath returns an error if a client would refuse the path under every protocol.
func CheckPath(path string) error {
	path, query, _ := strings.Cut(path, "?")
	_, err := baseurl.Address{}.Join(path, query)
	return err
}
