package sursa

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/write"
)

// passages are the requests of a Track that a Transport has let through, and that may have made its write elsewhere.
type passages struct {
	begun atomic.Bool // the write has come through a Transport

	mu  sync.Mutex
	all []*passage
}

type passage struct {
	kind   passageKind
	served atomic.Bool // by a Transport further down, so the Track has seen it after all
}

type passageKind int

const (
	followedRedirect passageKind = iota
	laterWrite
)

type passageKey struct{}

// note returns the request to let through in the place of req.
func (p *passages) note(req *http.Request) *http.Request {
	var noted passage
	switch {
	case req.Context().Value(passageKey{}) != nil: // a Transport further up has noted it
		return req
	case redirectedFrom(req) != nil:
		noted.kind = followedRedirect
	case p.begun.Load() && req.Method != "" && !write.IsReadMethod(req.Method):
		noted.kind = laterWrite
	default:
		return req
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = append(p.all, &noted)
	return req.WithContext(context.WithValue(req.Context(), passageKey{}, &noted))
}

// markServed is called with the context of each request of a Track that a Transport serves.
func markServed(ctx context.Context) {
	if noted, ok := ctx.Value(passageKey{}).(*passage); ok {
		noted.served.Store(true)
	}
}

// has reports whether a request of that kind went where no Transport served it.
func (p *passages) has(kind passageKind) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, noted := range p.all {
		if noted.kind == kind && !noted.served.Load() {
			return true
		}
	}
	return false
}
