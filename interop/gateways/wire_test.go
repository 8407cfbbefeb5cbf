//go:build gateways

package gateways_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// version is a version of HTTP, spelled as in a reply's Proto.
type version string

const (
	http1 version = "HTTP/1.1"
	http2 version = "HTTP/2.0"
)

// sign is something that a gateway sent to a client.
type sign string

const (
	refusedStream sign = "a refused stream"
	notFoundPage  sign = "a 404 page"
)

func status(code int) sign { return sign(fmt.Sprint("a ", code)) }

// wire is net/http's transport, held to one version of HTTP. It notes what the gateway sends, and changes nothing.
type wire struct {
	*http.Transport
	t       *testing.T
	version version

	mu    sync.Mutex
	signs []sign
}

func newWire(t *testing.T, roots *x509.CertPool, v version) *wire {
	w := &wire{t: t, version: v}
	var only http.Protocols
	only.SetHTTP1(v == http1)
	only.SetHTTP2(v == http2)
	w.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, Protocols: &only}
	t.Cleanup(w.CloseIdleConnections)
	return w
}

func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	// net/http hides REFUSED_STREAM by sending again, so the sign of it is that one request is given a second connection.
	var connections atomic.Int32
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if connections.Add(1) > 1 && w.version == http2 {
			w.note(refusedStream)
		}
	}})
	resp, err := w.Transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if version(resp.Proto) != w.version {
		w.t.Errorf("the gateway answered over %s, want %s", resp.Proto, w.version)
	}
	w.note(status(resp.StatusCode))
	if resp.StatusCode == http.StatusNotFound && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		w.note(notFoundPage)
	}
	return resp, nil
}

func (w *wire) note(s sign) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.signs, s) {
		w.signs = append(w.signs, s)
	}
}

func (w *wire) seen() []sign {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.signs)
}

// reaches reports whether a read gets through the gateway to the backend. It leaves no sign, and its connections stay open.
func (w *wire) reaches(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/ready", nil)
	if err != nil {
		return false
	}
	resp, err := w.Transport.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
