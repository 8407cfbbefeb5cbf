// Package transport is where the SDK meets net/http: the default pool of
// connections, and one send through any transport.
package transport

import (
	"net"
	"net/http"
	"time"
)

// New returns a transport with a pool of its own.
func New() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,

		// net/http keeps two, so concurrent callers would dial for most calls.
		MaxIdleConnsPerHost: 256,
		// Load balancers commonly forget a connection after 60 s, and say nothing.
		IdleConnTimeout: 50 * time.Second,

		// Without pings every retry would reuse a dead HTTP/2 connection.
		// These find one within the default attempt timeout.
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
	}
}
