// Package mirroring has the compared ways to bring many records into Sursa.
package mirroring

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/bench/peer"
)

// finalTitle marks the last edit of a record.
const finalTitle = "Final"

// Load is records that are spread evenly over accounts, and the server that takes them.
// A record's external ID is its number.
type Load struct {
	Records, Accounts int
	Text              string
	Latency           time.Duration
}

func (l Load) account(record int) string { return strconv.Itoa(record % l.Accounts) }

func (l Load) card(title string) sursa.UpsertCardRequest {
	return sursa.UpsertCardRequest{Title: title, BodyMarkdown: l.Text}
}

// server is a transport that answers each upsert with its own content. It keeps only a flag for
// each record, and tells when all have arrived, so that nothing polls the database while it is timed.
type server struct {
	latency  time.Duration
	requests atomic.Int64
	arrived  []atomic.Bool
	arrivals atomic.Int64
	changed  chan struct{}
}

func newServer(l Load) (*server, *sursa.Client, error) {
	s := &server{latency: l.Latency, arrived: make([]atomic.Bool, l.Records), changed: make(chan struct{}, 1)}
	client, err := sursa.NewClient(sursa.WithBaseURL("https://api.test"), sursa.WithAPIKey(peer.APIKey), sursa.WithHTTPClient(&http.Client{Transport: s}))
	return s, client, err
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	record, err := strconv.Atoi(path.Base(r.URL.Path))
	if err != nil || r.Method != http.MethodPut || record < 0 || record >= len(s.arrived) {
		return nil, fmt.Errorf("%s %s is not the upsert of a record", r.Method, r.URL.Path)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.requests.Add(1)
	time.Sleep(s.latency)
	if bytes.Contains(body, []byte(`"title":"`+finalTitle+`"`)) && !s.arrived[record].Swap(true) {
		s.arrivals.Add(1)
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
	card := fmt.Appendf(nil, `{"id":"card_%d","external_id":"%[1]d","status":"ready","created_at":"2026-10-24T08:30:00Z",`+
		`"updated_at":"2026-10-24T08:30:00Z",%s`, record, bytes.TrimPrefix(body, []byte("{")))
	return &http.Response{
		StatusCode: http.StatusOK, Request: r,
		Header:        http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {"req_1"}},
		ContentLength: int64(len(card)), Body: io.NopCloser(bytes.NewReader(card)),
	}, r.Body.Close()
}

// await returns when the last edit of that many records has arrived.
func (s *server) await(ctx context.Context, records int) error {
	for s.arrivals.Load() < int64(records) {
		select {
		case <-s.changed:
		case <-ctx.Done():
			return fmt.Errorf("%d of %d records have arrived: %w", s.arrivals.Load(), records, context.Cause(ctx))
		}
	}
	return nil
}
