package fake

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxBodySize is the largest request that a Vendor should accept. One byte more is read.
const MaxBodySize = 8 << 20

// answer is a reply on its way to one request.
type answer struct {
	Reply
	requestID, firstRequestID string
	replayed                  bool
	cutAfterEvents            int
}

func (c *Core) serve(w http.ResponseWriter, r *http.Request, route Route) {
	data, err := io.ReadAll(io.LimitReader(r.Body, MaxBodySize+1))
	if _, drainErr := io.Copy(io.Discard, r.Body); errors.Join(err, drainErr) != nil {
		panic(http.ErrAbortHandler) // the client went away in mid-request
	}
	a := c.answer(&Call{Request: r, Data: data, APIKey: apiKeyOf(r)}, route)
	if a.Status == 0 {
		panic(http.ErrAbortHandler) // net/http's way to drop a connection
	}
	c.write(w, a)
}

func apiKeyOf(r *http.Request) string {
	if key, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return key
	}
	return ""
}

// answer logs a request, applies its fault, and runs it if it should run.
func (c *Core) answer(call *Call, route Route) answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.Now = c.now()
	entry := &Request{Method: call.Method, Path: call.URL.EscapedPath(), Query: call.URL.RawQuery, Header: call.Header.Clone(), Body: call.Data}
	if route.Key != nil {
		entry.IdempotencyKey = route.Key(call)
	}
	c.log = append(c.log, entry)
	id := fmt.Sprintf("req_%06d", len(c.log))

	a := answer{requestID: id, firstRequestID: id}
	fault := c.faults.next(entry, route.Streams)
	if fault.failsFirst() {
		c.hold(fault.Hold)
	} else {
		c.process(&a, call, route, entry, fault)
	}
	if a.cutAfterEvents = fault.CutAfterEvents; a.cutAfterEvents == 0 && (fault.failsFirst() || fault.AfterApply) {
		a = answer{Reply: fault.reply(), requestID: id, firstRequestID: id}
	}
	entry.Status = a.Status
	return a
}

// process is the vendor's own handling of a request.
func (c *Core) process(a *answer, call *Call, route Route, entry *Request, fault fault) {
	if _, isRevoked := c.revoked.Load(call.APIKey); isRevoked {
		a.Reply = Fail(http.StatusUnauthorized, "fake.revoked_key", "this API key has been revoked")
		return
	}
	if !c.limit.admits(call.Now) {
		a.Reply = Fail(http.StatusTooManyRequests, "fake.rate_limited", "too many requests")
		a.RetryAfter = time.Second
		return
	}
	if refusal := c.vendor.Refuse(call); refusal != nil {
		a.Reply = *refusal
		return
	}
	key := scopedKey{call.APIKey, entry.IdempotencyKey}
	if taken := c.claim(key, call, a); taken {
		entry.Replayed = a.replayed
		c.hold(fault.Hold)
		return
	}
	c.hold(fault.Hold)
	if entry.Executed = true; !fault.StickKey {
		defer func() { c.settle(key, a, fault.ReleaseKey || a.Status == 0) }() // a user's handler may panic to drop the connection
	}
	a.Reply = route.Run(call)
	entry.Applied = a.Status/100 == 2
}

// hold lets other requests in for d. A client that goes away does not end it.
func (c *Core) hold(d time.Duration) {
	if d <= 0 {
		return
	}
	c.Unlocked(func() {
		select {
		case <-time.After(d):
		case <-c.closed:
		}
	})
}

func (c *Core) write(w http.ResponseWriter, a answer) {
	h := w.Header()
	h.Set("X-Request-Id", a.requestID)
	if a.replayed {
		h.Set(c.vendor.ReplayHeader, "true")
	}
	if a.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int((a.RetryAfter+time.Second-1)/time.Second)))
	}
	if a.Events != nil {
		writeEvents(w, a)
		return
	}
	if a.Error != nil {
		a.Body = Encode(c.vendor.ErrorBody(a.Error, a.requestID, a.firstRequestID))
	}
	if len(a.Body) > 0 && a.Header == nil {
		h.Set("Content-Type", "application/json")
	}
	maps.Copy(h, a.Header.Clone())
	w.WriteHeader(a.Status)
	_, _ = w.Write(a.Body)
}

func writeEvents(w http.ResponseWriter, a answer) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.WriteHeader(a.Status)
	for i, event := range a.Events {
		if a.cutAfterEvents > 0 && i == min(a.cutAfterEvents, len(a.Events)-1) {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Type, event.Data)
		_ = http.NewResponseController(w).Flush()
	}
}
