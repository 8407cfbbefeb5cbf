package transport

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Staleness notices pooled connections that lead to the wrong server, as after a failover.
// They stay open for as long as they are used, although a new one would work. It is safe for concurrent use.
type Staleness struct {
	unavailableSince atomic.Pointer[time.Time]  // nil unless every reply since then was a 503
	suspect          atomic.Pointer[connection] // to be retired before the next send
}

// connection is where a send went.
type connection struct {
	via      http.RoundTripper
	conn     net.Conn
	isShared bool // as HTTP/2's are
}

// Note takes the reply to a send, once its body has been read.
func (st *Staleness) Note(s *Send, resp *http.Response) {
	const patience = 30 * time.Second
	since := st.unavailableSince.Load()
	switch {
	case resp.StatusCode != http.StatusServiceUnavailable:
		if since != nil {
			st.unavailableSince.Store(nil)
		}
		if resp.StatusCode != http.StatusMisdirectedRequest {
			return
		}
	case since == nil:
		st.unavailableSince.CompareAndSwap(nil, new(time.Now()))
		return
	case time.Since(*since) < patience || !st.unavailableSince.CompareAndSwap(since, new(time.Now())):
		return
	}
	suspect := &connection{s.via, s.seen().conn, resp.ProtoMajor == 2}
	suspect.closeIdle()
	st.suspect.Store(suspect)
}

// Prepare keeps a send off a connection that Note has found to be stale.
func (st *Staleness) Prepare(s *Send) {
	if st.suspect.Load() == nil {
		return
	}
	if suspect := st.suspect.Swap(nil); suspect != nil {
		suspect.closeIdle() // again, since it may not have been idle then
		// A shared connection may never be idle. If this send gets it, no later one will.
		s.Request.Close = s.Request.Close || suspect.isShared
	}
}

// closeIdle closes the idle connections of the connection's pool.
func (c connection) closeIdle() {
	if pool, ok := c.via.(interface{ CloseIdleConnections() }); ok {
		pool.CloseIdleConnections()
	} else if pool := poolOf(c.conn); pool != nil {
		pool.CloseIdleConnections()
	}
}
