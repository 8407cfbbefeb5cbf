package sursatest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/sursa-go/sursa/internal/headers"
)

// EachFault runs test once with no fault, and then again for each write that it
// sent and each fault. The reply is lost, is cut, or is replaced by a 502. Or the
// request never arrives, and gets a 429, a 503 or a sign-in page. Each run is a
// subtest that is named for the write and the fault.
//
// Put what disturb returns below the SDK, in [sursa.WithHTTPClient]. It works
// with any server, such as a vendor's sandbox. The test should count what the
// server stored, and compare that with the outcome.
//
// Any request but a GET, HEAD, OPTIONS or QUERY counts as a write. The test must
// send its writes in the same order each time, and must not call t.Parallel.
func EachFault(t *testing.T, test func(t *testing.T, disturb func(http.RoundTripper) http.RoundTripper)) {
	t.Helper()
	// run returns how many writes the test sent, or -1 if the -run flag left it out.
	run := func(name string, target int, fault disturbance, required bool) (sent int, ok bool) {
		sent = -1
		ok = t.Run(name, func(t *testing.T) {
			var writes atomic.Int64
			defer func() { sent = int(writes.Load()) }()
			test(t, func(next http.RoundTripper) http.RoundTripper {
				return &disturber{cmp.Or(next, http.DefaultTransport), &writes, int64(target), fault}
			})
			if n := int(writes.Load()); required && n < max(target, 1) {
				t.Errorf("only %d writes went through what disturb returned: pass it to sursa.WithHTTPClient, and send the same writes in each run", n)
			}
		})
		return sent, ok
	}

	writes, ok := run("no fault", 0, nil, true)
	counted := writes >= 0
	if !counted {
		writes = mostWritesWhenUncounted
	}
	for write := 1; ok && write <= writes; write++ {
		for _, fault := range disturbances() {
			if sent, _ := run(fmt.Sprintf("write %d: %s", write, fault.name), write, fault.apply, counted); !counted && sent >= 0 && sent < write {
				return
			}
		}
	}
}

// mostWritesWhenUncounted lets the -run flag choose a run without the first one.
const mostWritesWhenUncounted = 1000

// A disturbance takes the place of one round trip.
type disturbance func(next http.RoundTripper, req *http.Request) (*http.Response, error)

type disturber struct {
	next   http.RoundTripper
	writes *atomic.Int64
	target int64
	fault  disturbance
}

func (d *disturber) RoundTrip(req *http.Request) (*http.Response, error) {
	if !headers.IsReadMethod(cmp.Or(req.Method, http.MethodGet)) && d.writes.Add(1) == d.target {
		return d.fault(d.next, req)
	}
	return d.next.RoundTrip(req)
}

type namedDisturbance struct {
	name  string
	apply disturbance
}

func disturbances() []namedDisturbance {
	return []namedDisturbance{
		{"the reply is lost", afterWrite(func(*http.Response, []byte) (*http.Response, error) { return nil, errLost })},
		{"the reply is cut", afterWrite(cut)},
		{"the reply is replaced by a 502", afterWrite(func(resp *http.Response, _ []byte) (*http.Response, error) {
			return gatewayPage(resp.Request, http.StatusBadGateway), nil
		})},
		{"it never arrives and gets a 429", insteadOfWrite(http.StatusTooManyRequests)},
		{"it never arrives and gets a 503", insteadOfWrite(http.StatusServiceUnavailable)},
		{"it never arrives and gets a sign-in page", insteadOfWrite(http.StatusOK)},
	}
}

var errLost = errors.New("sursatest: the reply was lost")

// afterWrite lets the server finish its reply, and then changes that.
func afterWrite(change func(resp *http.Response, body []byte) (*http.Response, error)) disturbance {
	return func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			return nil, err
		}
		return change(resp, body)
	}
}

func cut(resp *http.Response, body []byte) (*http.Response, error) {
	if len(body) == 0 { // so the cut falls in the headers
		return nil, io.ErrUnexpectedEOF
	}
	resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:len(body)/2]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	return resp, nil
}

func insteadOfWrite(status int) disturbance {
	return func(_ http.RoundTripper, req *http.Request) (*http.Response, error) {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return gatewayPage(req, status), nil
	}
}

func gatewayPage(req *http.Request, status int) *http.Response {
	const page = "<html><body><p>This page is from a gateway.</p></body></html>"
	return &http.Response{
		Status: fmt.Sprint(status, " ", http.StatusText(status)), StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {"text/html"}}, ContentLength: int64(len(page)), Body: io.NopCloser(strings.NewReader(page)), Request: req,
	}
}
