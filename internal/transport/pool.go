// Package transport is where the SDK meets net/http: the default pool of
// connections, and one send through any transport.
package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// New returns a transport with a pool of its own.
func New() *http.Transport {
	pool := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: onConnect,
		TLSHandshakeTimeout:    10 * time.Second,

		// net/http keeps two, so concurrent callers would dial for most calls.
		MaxIdleConnsPerHost: 256,
		// Load balancers commonly forget a connection after 60 s, and say nothing.
		IdleConnTimeout: 50 * time.Second,

		// Without pings every retry would reuse a dead HTTP/2 connection.
		// These find one within the default attempt timeout.
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
	}
	dialer := net.Dialer{Timeout: 30 * time.Second}
	pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pooledConn{conn, pool}, nil
	}
	return pool
}

// pooledConn leads back to its pool, which a wrapper such as otelhttp's would otherwise hide.
type pooledConn struct {
	net.Conn
	pool *http.Transport
}

// poolOf returns the pool that dialed conn, or nil if New did not make it.
func poolOf(conn net.Conn) *http.Transport {
	switch conn := conn.(type) {
	case *pooledConn:
		return conn.pool
	case *tls.Conn:
		return poolOf(conn.NetConn())
	}
	return nil
}
