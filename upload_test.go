package sursa_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
)

func uploadOf(text string) sursa.Upload {
	return sursa.Upload{Content: strings.NewReader(text), Size: int64(len(text))}
}

func sendUpload(t *testing.T, upload any) seenRequest {
	t.Helper()
	s := newScript(t, created)
	noError(t, newClient(t, s.transport).Do(t.Context(), "POST", "/v1/uploads", upload, nil))
	seen := s.requests()[0]
	equal(t, "Content-Length", seen.Header.Get("Content-Length"), fmt.Sprint(len(seen.body)))
	return seen
}

// A server takes only one body under a key. Never change these values.
func TestUploadsAreGolden(t *testing.T) {
	raw := sendUpload(t, uploadOf("a,b\n"))
	equal(t, "raw", raw.Header.Get("Content-Type")+" "+raw.body, "application/octet-stream a,b\n")

	const boundary = "d0f8b0273b1a2572b084c37602985def87b0b5a65e65d39c5158967449d7fac4"
	upload := uploadOf("a,b\n")
	upload.Field, upload.FileName, upload.ContentType = "file", `é "1"\.csv`, "text/csv"
	upload.Form = map[string]string{"z": "", "a\n": "1\r\n"}
	seen := sendUpload(t, &upload)
	equal(t, "Content-Type", seen.Header.Get("Content-Type"), "multipart/form-data; boundary="+boundary)
	equal(t, "body", seen.body, "--"+boundary+"\r\nContent-Disposition: form-data; name=\"a%0A\"; name*=UTF-8''%61%0A\r\n\r\n1\r\n\r\n"+
		"--"+boundary+"\r\nContent-Disposition: form-data; name=\"z\"\r\n\r\n\r\n"+
		"--"+boundary+"\r\nContent-Disposition: form-data; name=\"file\"; filename=\"é \\\"1\\\"\\\\.csv\"\r\nContent-Type: text/csv\r\n\r\na,b\n\r\n"+
		"--"+boundary+"--\r\n")
	equal(t, "hash", fmt.Sprintf("%x", sha256.Sum256([]byte("4:file,11:"+upload.FileName+",8:text/csv,2:a\n,3:1\r\n,1:z,0:,\na,b\n"))), boundary)
}

func TestMultipartIsReadBackWhateverItsNames(t *testing.T) {
	for _, name := range []string{"картка 退款 😀.md", `a"; name="b`, `back\slash\`, "a\r\nContent-Type: x\r\n\r\n", "50%0A\x00'*"} {
		upload := uploadOf("--\r\n" + name)
		upload.Field, upload.FileName, upload.Form = "f"+name, name, map[string]string{name: "\r\n--" + name}
		seen := sendUpload(t, upload)
		_, params, err := mime.ParseMediaType(seen.Header.Get("Content-Type"))
		noError(t, err)
		form, err := multipart.NewReader(strings.NewReader(seen.body), params["boundary"]).ReadForm(1 << 20)
		noError(t, err)
		equal(t, "values", fmt.Sprint(form.Value), fmt.Sprint(map[string][]string{name: {upload.Form[name]}}))
		file := form.File[upload.Field][0]
		equal(t, "file", fmt.Sprint(len(form.File), file.Filename, file.Size), fmt.Sprint(1, name, upload.Size))
	}
	equal(t, "an empty file", sendUpload(t, uploadOf("")).body, "")
}

// changing is content that is read from one source until an attempt has been made, and from another after.
type changing struct {
	before, after io.ReaderAt
	changed       *atomic.Bool
}

func (c changing) ReadAt(p []byte, offset int64) (int, error) {
	if c.changed.Load() {
		return c.after.ReadAt(p, offset)
	}
	return c.before.ReadAt(p, offset)
}

func closedFile(t *testing.T) *os.File {
	file, err := os.Open("body.go")
	noError(t, err)
	noError(t, file.Close())
	return file
}

func TestBadUploadIsRefusedUnsent(t *testing.T) {
	s, text := newScript(t, created), strings.NewReader("abc")
	client := newClient(t, s.transport)
	for want, upload := range map[string]any{
		"Content is nil":  sursa.Upload{Content: (*bytes.Reader)(nil)},
		"that is not nil": (*sursa.Upload)(nil),
		"negative":        sursa.Upload{Content: text, Size: -1},
		"shorter than":    sursa.Upload{Content: text, Size: 4},
		"Size is 0":       sursa.Upload{Content: text},
		"already closed":  sursa.Upload{Content: closedFile(t), Size: 1},
		"ContentType":     sursa.Upload{Content: text, Size: 3, ContentType: "a\r\nb"},
		"set its Field":   sursa.Upload{Content: text, Size: 3, FileName: "a"},
		"FileName is not": sursa.Upload{Content: text, Size: 3, Field: "f", FileName: "\xff"},
		"empty name":      sursa.Upload{Content: text, Size: 3, Field: "f", Form: map[string]string{"": "a"}},
		"of an Upload":    text,
	} {
		err := client.Do(t.Context(), "POST", "/v1/x", upload, nil)
		is(t, err, sursa.ErrInvalidArgument)
		says(t, err, want, "not applied")
	}
	says(t, client.Do(t.Context(), "POST", "/v1/x", uploadOf("a"), nil, sursa.WithExtraFields(map[string]any{"a": 1})), "in its Form")
	is(t, errOf(sursa.JSONBody(uploadOf("a"))), sursa.ErrInvalidArgument)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	is(t, client.Do(ctx, "POST", "/v1/x", sursa.Upload{Content: zeros{}, Size: 1 << 50, Field: "f"}, nil), context.Canceled)
	equal(t, "requests", len(s.requests()), 0)
}

func TestContentThatFailsMidwayEndsTheCall(t *testing.T) {
	for want, after := range map[string]io.ReaderAt{"shorter than": strings.NewReader("a"), "already closed": closedFile(t)} {
		overBothVersions(t, want, func(t *testing.T, serve func(http.Handler) site) {
			content := changing{strings.NewReader("abc"), after, new(atomic.Bool)}
			s := serve(&inTurn{steps: steps{func(w http.ResponseWriter, r *http.Request) { content.changed.Store(true); failure(503)(w, r) }}})
			err := s.client(t).Do(t.Context(), "POST", "/v1/x", sursa.Upload{Content: content, Size: 3}, nil)
			says(t, err, want, "2 attempts")
			equal(t, "retryable", sursa.IsRetryable(err), false)
		})
	}
}

func TestOnlyAStalledUploadTimesOut(t *testing.T) {
	for pause, want := range map[time.Duration]error{20 * second: nil, 40 * second: sursa.ErrAttemptTimeout} {
		bubble(t, pause.String(), func(t *testing.T) {
			client := newClient(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				for n := int64(1); n > 0; n, _ = io.CopyN(io.Discard, r.Body, 100) {
					select {
					case <-time.After(pause / 2):
					case <-r.Context().Done():
						return nil, r.Context().Err()
					}
					time.Sleep(pause / 4 * time.Duration(min(n-1, 2)))
				}
				return &http.Response{StatusCode: 204}, r.Body.Close()
			}))
			is(t, client.Do(t.Context(), "POST", "/v1/x", uploadOf(strings.Repeat("x", 10_000)), nil), want)
		})
	}
}

// rockyStore cuts the first upload halfway, stores the second and loses its reply, and replays the third.
type rockyStore struct {
	mu       sync.Mutex
	requests int
	stored   map[string]string // a body's hash by its key
}

func (s *rockyStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests++; s.requests == 1 {
		_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
		drop(w, r)
	}
	hash := sha256.New()
	n, _ := io.Copy(hash, r.Body)
	key, sum := r.Header.Get("Idempotency-Key"), string(hash.Sum(nil))
	switch earlier, seen := s.stored[key]; {
	case n != r.ContentLength || seen && earlier != sum:
		w.WriteHeader(http.StatusBadRequest)
	case !seen:
		s.stored[key] = sum
		drop(w, r)
	}
}

func uploadRockily(t testing.TB, size int64, field string, connect func(http.Handler) *sursa.Client) {
	store := &rockyStore{stored: map[string]string{}}
	noError(t, connect(store).Do(t.Context(), "POST", "/v1/uploads", sursa.Upload{Content: zeros{}, Size: size, Field: field}, nil))
	store.mu.Lock()
	defer store.mu.Unlock()
	equal(t, "requests and uploads stored", fmt.Sprint(store.requests, len(store.stored)), "3 1")
}

func TestUploadSurvivesACutAndALostReply(t *testing.T) {
	for _, field := range []string{"", "file"} {
		overBothVersions(t, "field "+field, func(t *testing.T, serve func(http.Handler) site) {
			uploadRockily(t, 8<<20, field, func(h http.Handler) *sursa.Client { return serve(h).client(t) })
		})
	}
}

func BenchmarkUploadOfAGibibyte(b *testing.B) {
	for name, field := range map[string]string{"raw": "", "multipart": "file"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				uploadRockily(b, 1<<30, field, func(h http.Handler) *sursa.Client {
					server := httptest.NewServer(h)
					b.Cleanup(server.Close)
					return newClient(b, server.Client().Transport, sursa.WithBaseURL(server.URL), quickRetries())
				})
			}
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			b.ReportMetric(float64(m.HeapSys)/(1<<20), "MiB-peak-heap")
			atMost(b, "MiB that the heap has ever reserved", int(m.HeapSys>>20), 31)
		})
	}
}
