package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// gate keeps back what an earlier run queued for a file that this run did not read. Someone
// who stops a run and takes a file away, or who gave the wrong folder, does not want it sent.
//
// A mirror forgets a Put only for a Delete, which would remove the card, or for a refusal.
// So the gate refuses the upsert, and the next run that reads the file puts it again.
type gate struct {
	next http.RoundTripper
	open map[string]bool // by external ID
}

func (g *gate) RoundTrip(r *http.Request) (*http.Response, error) {
	_, id, isUpsert := strings.Cut(r.URL.Path, "/v1/cards-by-external-id/")
	if !isUpsert || g.open[id] {
		return g.next.RoundTrip(r)
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	reply.Header().Set("X-Request-Id", "not-sent")
	reply.WriteHeader(http.StatusUnprocessableEntity)
	_, _ = reply.WriteString(`{"error":{"code":"sursa_sync.not_sent","message":"a later run did not read this file"}}`)
	return reply.Result(), r.Body.Close()
}

// newTransport keeps a connection for each of the mirror's senders, and finds one that has died.
func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second}
	return transport
}
