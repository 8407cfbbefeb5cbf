package interop_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"
)

// fault is what a proxy does to one request.
type fault int

const (
	none         fault = iota
	lost               // the request is passed on, and its reply dropped
	cut                // half of the reply arrives
	delayed            // the reply comes after the client has given up
	throttled          // the proxy answers 429 itself
	signIn             // the proxy answers 200 with a page
	rateExceeded       // the proxy answers with the 400 by which AWS throttles, since moto has no limits
)

// faultPlan gives the fault for the nth request, from 0, of a write.
type faultPlan func(write, n int) fault

// mixedFaults disturbs six writes in ten. One of those loses more replies than a call has attempts, and one is never let through.
func mixedFaults(write, n int) fault {
	switch kind := write % 10; {
	case kind == 0 && n < 6:
		return lost
	case kind == 1:
		return throttled
	case kind < 6 && n == 0:
		return []fault{lost, cut, delayed, signIn}[kind-2]
	}
	return none
}

func firstReplyLost(_, n int) fault {
	if n == 0 {
		return lost
	}
	return none
}

// ref names a write. It is in the write's body, and in what the server stores.
func ref(write int) string { return "ref-" + strconv.Itoa(write) }

// startFaultyProxy returns the URL of a proxy to upstream.
func startFaultyProxy(t *testing.T, upstream string, plan faultPlan) string {
	var mu sync.Mutex
	seen, pattern := map[int]int{}, regexp.MustCompile(`ref-(\d+)`)
	onward := &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f := none
		if match := pattern.FindSubmatch(body); match != nil {
			write, _ := strconv.Atoi(string(match[1]))
			mu.Lock()
			f = plan(write, seen[write])
			seen[write]++
			mu.Unlock()
		}
		switch f {
		case throttled:
			w.WriteHeader(http.StatusTooManyRequests)
		case rateExceeded:
			w.Header().Set("Content-Type", "application/x-amz-json-1.0")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"__type":"com.amazon.coral.availability#ThrottlingException","message":"Rate exceeded"}`)
		case signIn:
			_, _ = io.WriteString(w, "<html>Sign in</html>")
		default:
			out := r.Clone(t.Context())
			out.RequestURI, out.URL.Scheme, out.URL.Host, out.Body = "", "http", upstream, io.NopCloser(bytes.NewReader(body))
			forward(w, onward, out, f)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func forward(w http.ResponseWriter, via http.RoundTripper, r *http.Request, f fault) {
	resp, err := via.RoundTrip(r)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body)
	switch f {
	case lost:
		panic(http.ErrAbortHandler)
	case delayed:
		time.Sleep(2 * attemptTimeout)
	}
	maps.Copy(w.Header(), resp.Header)
	w.Header().Del("Connection")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	w.WriteHeader(resp.StatusCode)
	if f == cut {
		reply = reply[:len(reply)/2]
	}
	_, _ = w.Write(reply)
}
