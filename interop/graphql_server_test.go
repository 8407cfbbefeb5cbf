package interop_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/graph-gophers/graphql-go"
	"github.com/graph-gophers/graphql-go/relay"
)

// ending is how the server's mutation ends.
type ending string

const (
	succeeds      ending = "SUCCEEDS"
	refuses       ending = "REFUSES"
	failsAfter    ending = "FAILS_AFTER"     // it writes, and then returns an error
	timesOutAfter ending = "TIMES_OUT_AFTER" // it writes, and then the request's time is up
)

const notesSchema = `
	enum Ending { SUCCEEDS REFUSES FAILS_AFTER TIMES_OUT_AFTER }
	type Query { has(ref: String!): Boolean! }
	type Mutation { add(ref: String!, ending: Ending!): String }`

// notes is the resolver of notesSchema.
type notes struct {
	mu   sync.Mutex
	refs []string
}

// expireKey holds the function that ends a request's context. A real deadline could pass before the write on a slow machine.
type expireKey struct{}

func (n *notes) stored() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.refs)
}

func (n *notes) Has(args struct{ Ref string }) bool { return slices.Contains(n.stored(), args.Ref) }

func (n *notes) Add(ctx context.Context, args struct {
	Ref    string
	Ending ending
}) (*string, error) {
	if args.Ending == refuses {
		return nil, errors.New("not allowed")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refs = append(n.refs, args.Ref)
	switch args.Ending {
	case failsAfter:
		return nil, errors.New("the note cannot be shown")
	case timesOutAfter:
		ctx.Value(expireKey{}).(context.CancelFunc)()
	}
	return &args.Ref, nil
}

func startGraphQL(t *testing.T) (addr string, stored func() []string) {
	resolver := new(notes)
	schema, err := graphql.ParseSchema(notesSchema, resolver)
	noError(t, err)
	handler := &relay.Handler{Schema: schema}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, expire := context.WithCancel(r.Context())
		defer expire()
		handler.ServeHTTP(w, r.WithContext(context.WithValue(ctx, expireKey{}, expire)))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), resolver.stored
}
