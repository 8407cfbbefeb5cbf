package sursa_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

// replaced is a request whose Body a transport above has replaced, and whose GetBody gives old.
func replaced(ctx context.Context, old string, body io.Reader) *http.Request {
	req := request(ctx, "POST", things, old)
	req.Body = io.NopCloser(body)
	return req
}

func TestStaleGetBodyIsNeverSent(t *testing.T) {
	start := strings.Repeat("x", 2<<20)
	old, current := start+"old", start+"new"
	for name, r := range map[string]struct {
		getBody      string
		refusedDials int
		steps        steps
		want         string
	}{
		"a success":                      {old, 0, steps{created}, "applied 1"},
		"a retry":                        {old, 0, steps{failure(503)}, "unknown 1"},
		"a retry of one that never left": {old, 2, steps{created}, "applied 1"},
		"a retry, with a true GetBody":   {current, 0, steps{failure(503), failure(503), created}, "applied 3"},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, r.steps...)
			dial := s.transport.DialContext
			s.transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if r.refusedDials--; r.refusedDials >= 0 {
					return nil, syscall.ECONNREFUSED
				}
				return dial(ctx, network, addr)
			}
			err := sursa.Track(t.Context(), func(ctx context.Context) error {
				return errOf(fetch(through(t, s.transport), replaced(ctx, r.getBody, strings.NewReader(current))))
			})
			equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(err), len(s.requests())), r.want)
			for _, seen := range s.requests() {
				equal(t, "end of the body", strings.TrimPrefix(seen.body, start), "new")
			}
		})
	}
}

// takingOneByte answers the first request when it has read a byte of it, and passes the others on.
func takingOneByte(status int, next http.RoundTripper) http.RoundTripper {
	var calls atomic.Int32
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if calls.Add(1) > 1 {
			return next.RoundTrip(r)
		}
		_, err := r.Body.Read(make([]byte, 1))
		return &http.Response{StatusCode: status, Body: http.NoBody}, err
	})
}

func TestBodyAndGetBodyMayShareAPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := strings.Repeat("abc", 1<<20)
		s, file := newScript(t, created), strings.NewReader(text)
		noError(t, sursa.Track(t.Context(), func(ctx context.Context) error {
			req := replaced(ctx, text, file)
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(file), errOf(file.Seek(0, io.SeekStart)) }
			return errOf(fetch(through(t, takingOneByte(429, s.transport)), req))
		}))
		equal(t, "the retry has the whole body", s.requests()[0].body == text, true)
	})
}

func TestTrackTellsLargeBodiesApart(t *testing.T) {
	start := strings.Repeat("x", 2<<20)
	for second, want := range map[string]sursa.Outcome{"a": applied, "b": notApplied} {
		client := through(t, takingOneByte(429, newScript(t, created).transport), maxAttempts(1))
		err := sursa.Track(t.Context(), inSequence(posting(client, things, start+"a"), posting(client, things, start+second)))
		equal(t, "outcome when the second ends in "+second, sursa.OutcomeOf(err), want)
	}
}

func TestLargeFileIsSentAndRetriedFromItsOffset(t *testing.T) {
	const size = 34 << 20
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	noError(t, err)
	noError(t, errOf(file.WriteString("skip:first")))
	noError(t, file.Truncate(size))
	noError(t, errOf(file.Seek(5, io.SeekStart)))
	synctest.Test(t, func(t *testing.T) {
		s, req := newScript(t, failure(503), created), request(t.Context(), "POST", things, "")
		req.Body, req.GetBody = file, nil
		noError(t, errOf(fetch(through(t, s.transport), req)))
		equal(t, "requests", len(s.requests()), 2)
		for _, seen := range s.requests() {
			equal(t, "body", fmt.Sprint(seen.body[:5], len(seen.body)), fmt.Sprint("first", size-5))
		}
	})
	is(t, file.Close(), os.ErrClosed)
}

// unhurried is endless content that takes a millisecond over each read, and counts those that are in flight.
type unhurried struct{ reading, reads atomic.Int32 }

func (u *unhurried) ReadAt(p []byte, _ int64) (int, error) { return u.Read(p) }

func (u *unhurried) Read(p []byte) (int, error) {
	u.reading.Add(1)
	defer u.reading.Add(-1)
	time.Sleep(ms)
	u.reads.Add(1)
	return len(p), nil
}

func TestBodyIsNotReadOnceItsCallHasEnded(t *testing.T) {
	// Like net/http, this transport goes on reading after an early reply.
	early := func(status int, reply io.ReadCloser) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			go func() { _, _ = io.CopyN(io.Discard, r.Body, 1<<20) }()
			time.Sleep(ms * 5 / 2)
			return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"text/plain"}}, ContentLength: -1, Body: reply}, nil
		})
	}
	endless := func(t *testing.T, content io.Reader) *http.Request {
		req := replaced(t.Context(), "", content)
		req.ContentLength = 1 << 30
		return req
	}
	for name, call := range map[string]func(*testing.T, *unhurried){
		"an Upload": func(t *testing.T, content *unhurried) {
			is(t, newClient(t, early(413, http.NoBody)).Do(t.Context(), "POST", "/v1/x", sursa.Upload{Content: content, Size: 1 << 30}, nil), sursa.ErrTooLarge)
		},
		"a Transport": func(t *testing.T, content *unhurried) {
			noError(t, errOf(fetch(through(t, early(413, http.NoBody)), endless(t, content))))
		},
		"a reply that is handed over": func(t *testing.T, content *unhurried) {
			resp, err := through(t, early(200, io.NopCloser(strings.NewReader("ok")))).Do(endless(t, content))
			noError(t, err)
			reads := content.reads.Load()
			time.Sleep(3 * ms)
			equal(t, "reads while the reply is open", content.reads.Load()-reads, 3)
			noError(t, resp.Body.Close())
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var content unhurried
			call(t, &content)
			reads := content.reads.Load()
			equal(t, "reads in flight", content.reading.Load(), 0)
			time.Sleep(time.Minute)
			equal(t, "later reads", content.reads.Load()-reads, 0)
		})
	}
}

func TestDeadlineCoversTheReadingOfABody(t *testing.T) {
	timeout := sursa.WithCallTimeout(100 * ms)
	for name, r := range map[string]struct {
		body    func() io.ReadCloser
		length  int64
		getBody bool
	}{
		"4 GiB":                    {func() io.ReadCloser { return io.NopCloser(new(unhurried)) }, 4 << 30, true},
		"a slow body of no length": {func() io.ReadCloser { return io.NopCloser(new(unhurried)) }, 0, false},
		"a stalled pipe":           {func() io.ReadCloser { r, _ := io.Pipe(); return r }, 0, false},
		"a stalled pipe of 2 MiB":  {func() io.ReadCloser { r, _ := io.Pipe(); return r }, 2 << 20, true},
	} {
		for _, tracked := range []bool{false, true} {
			bubble(t, fmt.Sprint(name, ", tracked ", tracked), func(t *testing.T) {
				write := func(ctx context.Context, opts ...sursa.ClientOption) error {
					req := request(ctx, "POST", things, "")
					req.Body, req.ContentLength, req.GetBody = oneByteAtATime{r.body()}, r.length, nil
					if r.getBody {
						req.GetBody = func() (io.ReadCloser, error) { return r.body(), nil }
					}
					return errOf(fetch(through(t, newScript(t, created).transport, opts...), req))
				}
				start, err := time.Now(), error(nil)
				if tracked {
					err = sursa.Track(t.Context(), func(ctx context.Context) error { return write(ctx) }, timeout)
				} else {
					err = write(t.Context(), timeout)
				}
				is(t, err, context.DeadlineExceeded)
				isNot(t, err, sursa.ErrInvalidArgument)
				equal(t, "time taken", time.Since(start).Truncate(10*ms), 100*ms)
			})
		}
	}
}

type oneByteAtATime struct{ io.ReadCloser }

func (o oneByteAtATime) Read(p []byte) (int, error) { return o.ReadCloser.Read(p[:1]) }

func TestTimeoutSaysSo(t *testing.T) {
	for name, r := range map[string]struct {
		steps steps
		opt   sursa.Option
		want  bool
	}{
		"a deadline":             {steps{stall}, sursa.WithCallTimeout(second), true},
		"an attempt's timeout":   {steps{stall}, maxAttempts(2), true},
		"a timeout, then a drop": {steps{stall, drop}, maxAttempts(2), false},
	} {
		bubble(t, name, func(t *testing.T) {
			_, err := fetch(through(t, newScript(t, r.steps...).transport, r.opt), request(t.Context(), "POST", things, "a"))
			equal(t, "os.IsTimeout of the url.Error", os.IsTimeout(err), r.want)
			equal(t, "os.IsTimeout of a Client's error", os.IsTimeout(creates(r.opt)(t, newClient(t, newScript(t, r.steps...).transport))), r.want)
		})
	}
}

func TestQuietGzipReplyIsClosedAtOnce(t *testing.T) {
	overBothVersions(t, "a write's", func(t *testing.T, serve func(http.Handler) site) {
		var gaveUp atomic.Bool
		s := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			reply(200, "", "Content-Type", "text/plain", "Content-Encoding", "gzip")(w, r)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-r.Context().Done():
			case <-time.After(5 * second): // only if Close blocks
				gaveUp.Store(true)
			}
		}))
		resp, err := through(t, s.pool, sursa.WithBaseURL(s.url)).Do(request(t.Context(), "POST", s.url+"/v1/x", "a"))
		noError(t, err)
		_ = resp.Body.Close()
		equal(t, "Close waited for the server", gaveUp.Load(), false)
	})
}

func TestCutReplyIsRetriedUnderAnyLabelOfJSON(t *testing.T) {
	for _, label := range []string{"application/x-amz-json-1.1", "application/json-patch+json", "text/x-json", "application/x-ndjson"} {
		bubble(t, label, func(t *testing.T) {
			cut := func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", label)
				partly(200, drop)(w, r)
			}
			got, err := fetch(through(t, newScript(t, cut, created).transport), request(t.Context(), "POST", things, "a"))
			noError(t, err)
			equal(t, "reply", got, "201 "+cardJSON)
		})
	}
}
