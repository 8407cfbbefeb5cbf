// Package bypass notes the requests of a Track that a Transport has let through
// unserved, since they may have made its write at another address.
package bypass

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// Kind says why a request may have made the write.
type Kind int

// The kinds.
const (
	Redirect   Kind = iota // it follows the write's redirect
	LaterWrite             // it is a write that came after the Track's own, as in a failover
)

// Log is the bypasses of one Track. It is safe for concurrent use, and its zero value is ready.
type Log struct {
	mu  sync.Mutex
	all []*entry
}

type entry struct {
	kind   Kind
	served atomic.Bool // by a Transport further down, so the Track has seen it after all
}

type entryKey struct{}

// Note returns the request to let through in the place of req.
func (l *Log) Note(req *http.Request, kind Kind) *http.Request {
	if req.Context().Value(entryKey{}) != nil { // a Transport further up has noted it
		return req
	}
	noted := &entry{kind: kind}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, noted)
	return req.WithContext(context.WithValue(req.Context(), entryKey{}, noted))
}

// Served takes back the note on the request that has this context, if there is one.
func Served(ctx context.Context) {
	if noted, ok := ctx.Value(entryKey{}).(*entry); ok {
		noted.served.Store(true)
	}
}

// Has reports whether a request of that kind went where no Transport served it.
func (l *Log) Has(kind Kind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.all, func(e *entry) bool { return e.kind == kind && !e.served.Load() })
}
