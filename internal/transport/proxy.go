package transport

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
)

// proxyRefusal is a proxy's 403 or 407 to a CONNECT, which a retry would get again.
type proxyRefusal struct {
	proxy  *url.URL // nil if it is not known
	status int
}

func (p *proxyRefusal) Error() string {
	name := "the proxy"
	if p.proxy != nil {
		name += " at " + p.proxy.Host // the rest may hold a password
	}
	return fmt.Sprintf("%s refused the connection with %d %s: check its rules and credentials", name, p.status, http.StatusText(p.status))
}

func isProxyRefusal(status int) bool {
	return status == http.StatusForbidden || status == http.StatusProxyAuthRequired
}

// onConnect is the OnProxyConnectResponse of the SDK's own pools.
func onConnect(_ context.Context, proxy *url.URL, _ *http.Request, resp *http.Response) error {
	if isProxyRefusal(resp.StatusCode) {
		return &proxyRefusal{proxy, resp.StatusCode}
	}
	return nil
}

// asProxyRefusal recognises the refusal under any other pool, for which net/http gives only the status's text.
func (s *Send) asProxyRefusal(err error) error {
	if t := s.seen(); !t.dialed || t.connected {
		return err
	}
	for _, status := range [...]int{http.StatusForbidden, http.StatusProxyAuthRequired} {
		if err.Error() == http.StatusText(status) {
			refusal := &proxyRefusal{status: status}
			if pool, ok := s.via.(*http.Transport); ok && pool.Proxy != nil {
				refusal.proxy, _ = pool.Proxy(&s.Request) // it has just succeeded
			}
			return refusal
		}
	}
	return err
}
