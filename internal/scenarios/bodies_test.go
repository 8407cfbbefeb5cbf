package scenarios_test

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
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// replaced is a request whose Body a transport above has replaced, and whose GetBody gives old.
func replaced(ctx context.Context, old string, body io.Reader) *http.Request {
	req := testkit.Request(ctx, "POST", testkit.Things, old)
	req.Body = io.NopCloser(body)
	return req
}

func TestStaleGetBodyIsNeverSent(t *testing.T) {
	start := strings.Repeat("x", 2<<20)
	old, current := start+"old", start+"new"
	for name, r := range map[string]struct {
		getBody      string
		refusedDials int
		steps        testkit.Steps
		want         string
	}{
		"a success":                      {old, 0, testkit.Steps{testkit.Created}, "applied 1"},
		"a retry":                        {old, 0, testkit.Steps{testkit.Failure(503)}, "unknown 1"},
		"a retry of one that never left": {old, 2, testkit.Steps{testkit.Created}, "applied 1"},
		"a retry, with a true GetBody":   {current, 0, testkit.Steps{testkit.Failure(503), testkit.Failure(503), testkit.Created}, "applied 3"},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, r.steps...)
			dial := s.Transport.DialContext
			s.Transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if r.refusedDials--; r.refusedDials >= 0 {
					return nil, syscall.ECONNREFUSED
				}
				return dial(ctx, network, addr)
			}
			err := sursa.Track(t.Context(), func(ctx context.Context) error {
				return testkit.ErrOf(testkit.Fetch(testkit.Through(t, s.Transport), replaced(ctx, r.getBody, strings.NewReader(current))))
			})
			expect.Equal(t, "outcome and requests", fmt.Sprint(sursa.OutcomeOf(err), len(s.Requests())), r.want)
			for _, seen := range s.Requests() {
				expect.Equal(t, "end of the body", strings.TrimPrefix(seen.Payload, start), "new")
			}
		})
	}
}

// takingOneByte answers the first request when it has read a byte of it, and passes the others on.
func takingOneByte(status int, next http.RoundTripper) http.RoundTripper {
	var calls atomic.Int32
	return testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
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
		s, file := testkit.NewScript(t, testkit.Created), strings.NewReader(text)
		expect.NoError(t, sursa.Track(t.Context(), func(ctx context.Context) error {
			req := replaced(ctx, text, file)
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(file), testkit.ErrOf(file.Seek(0, io.SeekStart)) }
			return testkit.ErrOf(testkit.Fetch(testkit.Through(t, takingOneByte(429, s.Transport)), req))
		}))
		expect.Equal(t, "the retry has the whole body", s.Requests()[0].Payload == text, true)
	})
}

func TestTrackTellsLargeBodiesApart(t *testing.T) {
	start := strings.Repeat("x", 2<<20)
	for second, want := range map[string]sursa.Outcome{"a": testkit.Applied, "b": testkit.NotApplied} {
		client := testkit.Through(t, takingOneByte(429, testkit.NewScript(t, testkit.Created).Transport), testkit.MaxAttempts(1))
		err := sursa.Track(t.Context(), testkit.InSequence(testkit.PostingNoKey(client, testkit.Things, start+"a"), testkit.PostingNoKey(client, testkit.Things, start+second)))
		expect.Equal(t, "outcome when the second ends in "+second, sursa.OutcomeOf(err), want)
	}
}

func TestLargeFileIsSentAndRetriedFromItsOffset(t *testing.T) {
	const size = 34 << 20
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	expect.NoError(t, err)
	expect.NoError(t, testkit.ErrOf(file.WriteString("skip:first")))
	expect.NoError(t, file.Truncate(size))
	expect.NoError(t, testkit.ErrOf(file.Seek(5, io.SeekStart)))
	synctest.Test(t, func(t *testing.T) {
		s, req := testkit.NewScript(t, testkit.Failure(503), testkit.Created), testkit.Request(t.Context(), "POST", testkit.Things, "")
		req.Body, req.GetBody = file, nil
		expect.NoError(t, testkit.ErrOf(testkit.Fetch(testkit.Through(t, s.Transport), req)))
		expect.Equal(t, "requests", len(s.Requests()), 2)
		for _, seen := range s.Requests() {
			expect.Equal(t, "body", fmt.Sprint(seen.Payload[:5], len(seen.Payload)), fmt.Sprint("first", size-5))
		}
	})
	expect.Is(t, file.Close(), os.ErrClosed)
}

// unhurried is endless content that takes a millisecond over each read, and counts those that are in flight.
type unhurried struct{ reading, reads atomic.Int32 }

func (u *unhurried) ReadAt(p []byte, _ int64) (int, error) { return u.Read(p) }

func (u *unhurried) Read(p []byte) (int, error) {
	u.reading.Add(1)
	defer u.reading.Add(-1)
	time.Sleep(time.Millisecond)
	u.reads.Add(1)
	return len(p), nil
}

func TestBodyIsNotReadOnceItsCallHasEnded(t *testing.T) {
	// Like net/http, this transport goes on reading after an early reply.
	early := func(status int, reply io.ReadCloser) http.RoundTripper {
		return testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			go func() { _, _ = io.CopyN(io.Discard, r.Body, 1<<20) }()
			time.Sleep(time.Millisecond * 5 / 2)
			return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"text/plain"}, testkit.Mark: {"r"}}, ContentLength: -1, Body: reply}, nil
		})
	}
	endless := func(t *testing.T, content io.Reader) *http.Request {
		req := replaced(t.Context(), "", content)
		req.ContentLength = 1 << 30
		return req
	}
	for name, call := range map[string]func(*testing.T, *unhurried){
		"an Upload": func(t *testing.T, content *unhurried) {
			expect.Is(t, testkit.NewClient(t, early(413, http.NoBody)).Do(t.Context(), "POST", "/v1/x", sursa.Upload{Content: content, Size: 1 << 30}, nil), sursa.ErrTooLarge)
		},
		"a Transport": func(t *testing.T, content *unhurried) {
			expect.NoError(t, testkit.ErrOf(testkit.Fetch(testkit.Through(t, early(413, http.NoBody)), endless(t, content))))
		},
		"a reply that is handed over": func(t *testing.T, content *unhurried) {
			resp, err := testkit.Through(t, early(200, io.NopCloser(strings.NewReader("ok")))).Do(endless(t, content))
			expect.NoError(t, err)
			reads := content.reads.Load()
			time.Sleep(3 * time.Millisecond)
			expect.Equal(t, "reads while the reply is open", content.reads.Load()-reads, 3)
			expect.NoError(t, resp.Body.Close())
		},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			var content unhurried
			call(t, &content)
			reads := content.reads.Load()
			expect.Equal(t, "reads in flight", content.reading.Load(), 0)
			time.Sleep(time.Minute)
			expect.Equal(t, "later reads", content.reads.Load()-reads, 0)
		})
	}
}

func TestDeadlineCoversTheReadingOfABody(t *testing.T) {
	timeout := sursa.WithCallTimeout(100 * time.Millisecond)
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
			testkit.Bubble(t, fmt.Sprint(name, ", tracked ", tracked), func(t *testing.T) {
				write := func(ctx context.Context, opts ...sursa.ClientOption) error {
					req := testkit.Request(ctx, "POST", testkit.Things, "")
					req.Body, req.ContentLength, req.GetBody = oneByteAtATime{r.body()}, r.length, nil
					if r.getBody {
						req.GetBody = func() (io.ReadCloser, error) { return r.body(), nil }
					}
					return testkit.ErrOf(testkit.Fetch(testkit.Through(t, testkit.NewScript(t, testkit.Created).Transport, opts...), req))
				}
				start, err := time.Now(), error(nil)
				if tracked {
					err = sursa.Track(t.Context(), func(ctx context.Context) error { return write(ctx) }, timeout)
				} else {
					err = write(t.Context(), timeout)
				}
				expect.Is(t, err, context.DeadlineExceeded)
				expect.IsNot(t, err, sursa.ErrInvalidArgument)
				expect.Equal(t, "time taken", time.Since(start).Truncate(10*time.Millisecond), 100*time.Millisecond)
			})
		}
	}
}

type oneByteAtATime struct{ io.ReadCloser }

func (o oneByteAtATime) Read(p []byte) (int, error) { return o.ReadCloser.Read(p[:1]) }

func TestTimeoutSaysSo(t *testing.T) {
	for name, r := range map[string]struct {
		steps testkit.Steps
		opt   sursa.Option
		want  bool
	}{
		"a deadline":             {testkit.Steps{testkit.Stall}, sursa.WithCallTimeout(time.Second), true},
		"an attempt's timeout":   {testkit.Steps{testkit.Stall}, testkit.MaxAttempts(2), true},
		"a timeout, then a drop": {testkit.Steps{testkit.Stall, testkit.Drop}, testkit.MaxAttempts(2), false},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			_, err := testkit.Fetch(testkit.Through(t, testkit.NewScript(t, r.steps...).Transport, r.opt), testkit.Request(t.Context(), "POST", testkit.Things, "a"))
			expect.Equal(t, "os.IsTimeout of the url.Error", os.IsTimeout(err), r.want)
			expect.Equal(t, "os.IsTimeout of a Client's error", os.IsTimeout(testkit.Creates(r.opt)(t, testkit.NewClient(t, testkit.NewScript(t, r.steps...).Transport))), r.want)
		})
	}
}

func TestQuietGzipReplyIsClosedAtOnce(t *testing.T) {
	testkit.OverBothVersions(t, "a write's", func(t *testing.T, serve func(http.Handler) testkit.Site) {
		var gaveUp atomic.Bool
		s := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			testkit.Reply(200, "", "Content-Type", "text/plain", "Content-Encoding", "gzip", testkit.Mark, "r")(w, r)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-r.Context().Done():
			case <-time.After(5 * time.Second): // only if Close blocks
				gaveUp.Store(true)
			}
		}))
		resp, err := testkit.Through(t, s.Pool, sursa.WithBaseURL(s.URL)).Do(testkit.Request(t.Context(), "POST", s.URL+"/v1/x", "a"))
		expect.NoError(t, err)
		_ = resp.Body.Close()
		expect.Equal(t, "Close waited for the server", gaveUp.Load(), false)
	})
}

func TestCutReplyIsRetriedUnderAnyLabelOfJSON(t *testing.T) {
	for _, label := range []string{"application/x-amz-json-1.1", "application/json-patch+json", "text/x-json", "application/x-ndjson"} {
		testkit.Bubble(t, label, func(t *testing.T) {
			cut := func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", label)
				testkit.Partly(200, testkit.Drop)(w, r)
			}
			got, err := testkit.Fetch(testkit.Through(t, testkit.NewScript(t, cut, testkit.Created).Transport), testkit.Request(t.Context(), "POST", testkit.Things, "a"))
			expect.NoError(t, err)
			expect.Equal(t, "reply", got, "201 "+testkit.CardJSON)
		})
	}
}
