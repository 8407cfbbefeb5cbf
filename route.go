package sursa

import (
	"cmp"
	"context"
	"net/http"

	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/headers"
)

// Route is what [Protocol.Describe] says about one request, where its method and
// path do not tell enough. The zero Route changes nothing.
type Route struct {
	// Name is the operation, such as "CreateSecret". It names the call, unless
	// [WithOperation] or a typed method does. Under [Track], a request with
	// another Name is a second write.
	Name string
	// ReadOnly marks a POST that only reads, such as a query or a request for a
	// client-credentials token. It is always safe to retry, and under Track it
	// is not the write. A request that uses up a refresh token or an
	// authorization code is not ReadOnly.
	ReadOnly bool
	// Key is the idempotency key that the request carries itself, for example
	// in its body. The SDK then adds no key, and Keyed is not asked. Set it only
	// if the server honours the key for this operation.
	//
	// If the call was given a key, or a receipt with a FirstSent, a request that
	// carries another key is refused. Under Track, take the key from [KeyFrom].
	Key string
	// Account says whose request it is. It takes the credential's place in the
	// key scope and in pacing, so a receipt outlives a new token or signature.
	// It is never shown. Leave it empty if the server keeps the keys of each
	// token apart. Under Track, a request with another Account is a second write.
	Account string
	// PacingScope is used in place of [Protocol.PacingScope].
	PacingScope string
	// Stream makes a [Transport] hand a 2xx over as it arrives, whatever its
	// Content-Type. [Protocol.Failed] does not see such a reply.
	Stream bool
}

// describe asks the protocol about the request, which is complete apart from its key.
func (r *request) describe(ctx context.Context) {
	r.account = r.credential.KeyScope
	describe := r.engine.protocol.Describe
	if describe == nil || r.url.Host == "" { // a path that was refused leaves nothing to describe
		return
	}
	req := r.adopted
	if req == nil {
		req = (&http.Request{Header: r.header(""), Host: r.host(), ContentLength: r.body.Size}).WithContext(ctx)
		r.outgoing(req)
		req.URL = new(r.url)
	} else if len(r.config.headers) > 0 {
		req = new(*req)
		req.Header = headers.Merge(req.Header, r.config.headers)
	}
	r.route = describe(req, r.body.Data)
	r.route.ReadOnly = r.route.ReadOnly && r.info.Method == http.MethodPost
	if r.route.Account != "" {
		r.account = credential.AccountScope(r.engine.address, r.route.Account)
	}
}

// keyScope is the scope in which the server keeps the request's key.
func (r *request) keyScope() string {
	if r.route.Key != "" {
		return credential.OwnKeyScope(r.account)
	}
	return r.account
}

func (r *request) pacingScope() string {
	if r.route.PacingScope != "" {
		return r.route.PacingScope
	}
	return r.engine.protocol.PacingScope(cmp.Or(r.info.Path, "/"))
}

// isFor reports whether both routes are of one operation and one account.
func (r Route) isFor(other Route) bool { return r.Name == other.Name && r.Account == other.Account }
