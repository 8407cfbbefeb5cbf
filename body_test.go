package sursa_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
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
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// document is a JSON value that happens to be a reader and a writer.
type document struct{ Title string }

func (document) Read([]byte) (int, error)    { return 0, io.EOF }
func (document) Write(p []byte) (int, error) { return len(p), nil }

// quoted is a reader and a writer that encodes itself.
type quoted struct{ *bytes.Buffer }

func (q quoted) MarshalJSON() ([]byte, error)    { return json.Marshal(q.String()) }
func (q quoted) UnmarshalJSON(data []byte) error { return testkit.ErrOf(q.Write(data)) }

func TestContentIsNotEncodedAsAValue(t *testing.T) {
	s := testkit.NewScript(t, testkit.OK(`{"Title":"back"}`))
	client := testkit.NewClient(t, s.Transport)
	var reader io.Reader = strings.NewReader("text")
	for _, body := range []any{reader, &reader, bytes.Buffer{}, os.Stdin, io.LimitReader(reader, 1), io.NopCloser(reader), bufio.NewReader(reader)} {
		err := client.Do(t.Context(), "POST", "/v1/x", body, nil)
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, "RawBody")
		expect.Is(t, testkit.ErrOf(sursa.JSONBody(body)), sursa.ErrInvalidArgument)
	}
	for _, target := range []any{new(bytes.Buffer), new(strings.Builder), os.Stdout, io.Discard, new(io.Discard)} {
		err := client.Catalog.Resolve(t.Context(), 1, target)
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, "*[]byte")
	}
	expect.Equal(t, "requests", len(s.Requests()), 0)

	doc, own := document{"out"}, quoted{bytes.NewBufferString("own")}
	expect.NoError(t, client.Do(t.Context(), "POST", "/v1/x", doc, &doc))
	expect.NoError(t, client.Do(t.Context(), "POST", "/v1/x", own, &own))
	expect.Equal(t, "bodies", s.Requests()[0].Payload+s.Requests()[1].Payload, `{"Title":"out"}"own"`)
	expect.Equal(t, "targets", doc.Title+own.String(), `backown{"Title":"back"}`)
}

// private sends a field that encoding/json could not see.
type private struct {
	text  string
	cycle map[string]any
}

func (p private) MarshalJSON() ([]byte, error) { return json.Marshal(p.text) }

func TestOnlyTextThatIsSentMustBeUTF8(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"], cycle["list"] = cycle, []any{cycle}
	type inner struct{ Text string }
	type body struct {
		inner
		Text    string
		Skipped map[string]any `json:"-"`
		Dropped string         `json:"-"`
		hidden  string
		Own     private
	}
	const honest = `\ufffd and ` + "\uFFFD"
	value := body{inner{"shadowed \xff"}, honest, cycle, "\xff", "\xff", private{honest, cycle}}
	expect.NoError(t, testkit.ErrOf(sursa.JSONBody(value)))

	value.Own.text = "caf\xe9"
	expect.Says(t, testkit.ErrOf(sursa.JSONBody(value)), "body.Own.text is not valid UTF-8")
}

// rawText encodes itself without checking its bytes.
type rawText string

func (r rawText) MarshalJSON() ([]byte, error) { return []byte(`"` + r + `"`), nil }

type rawStruct struct{ Text string }

func (r *rawStruct) MarshalJSON() ([]byte, error) { return rawText(r.Text).MarshalJSON() }

// A long body of plain strings is spared one of the checks, so each way into it is tried.
func TestLongTextMustBeUTF8Too(t *testing.T) {
	long := strings.Repeat("返金（14日）\uFFFD", 1000)
	for name, body := range map[string]func(text string) any{
		"a string": func(text string) any { return sursa.CreateTextCardRequest{BodyMarkdown: text} },
		"raw JSON in a map": func(text string) any {
			return sursa.CreateTextCardRequest{Metadata: sursa.Metadata{"raw": json.RawMessage(`"` + text + `"`)}}
		},
		"a field that encodes itself":  func(text string) any { return struct{ Text rawText }{rawText(text)} },
		"a struct that encodes itself": func(text string) any { return &rawStruct{text} },
	} {
		t.Run(name, func(t *testing.T) {
			expect.NoError(t, testkit.ErrOf(sursa.JSONBody(body(long))))
			err := testkit.ErrOf(sursa.JSONBody(body(strings.ReplaceAll(long, "\uFFFD", "") + "caf\xe9")))
			expect.Is(t, err, sursa.ErrInvalidArgument)
			expect.Says(t, err, "UTF-8")
		})
	}
}

func uploadOf(text string) sursa.Upload {
	return sursa.Upload{Content: strings.NewReader(text), Size: int64(len(text))}
}

func sendUpload(t *testing.T, upload any) testkit.SeenRequest {
	t.Helper()
	s := testkit.NewScript(t, testkit.Created)
	expect.NoError(t, testkit.NewClient(t, s.Transport).Do(t.Context(), "POST", "/v1/uploads", upload, nil))
	seen := s.Requests()[0]
	expect.Equal(t, "Content-Length", seen.Header.Get("Content-Length"), fmt.Sprint(len(seen.Payload)))
	return seen
}

// A server takes only one body under a key. Never change these values.
func TestUploadsAreGolden(t *testing.T) {
	raw := sendUpload(t, uploadOf("a,b\n"))
	expect.Equal(t, "raw", raw.Header.Get("Content-Type")+" "+raw.Payload, "application/octet-stream a,b\n")

	const boundary = "d0f8b0273b1a2572b084c37602985def87b0b5a65e65d39c5158967449d7fac4"
	upload := uploadOf("a,b\n")
	upload.Field, upload.FileName, upload.ContentType = "file", `é "1"\.csv`, "text/csv"
	upload.Form = map[string]string{"z": "", "a\n": "1\r\n"}
	seen := sendUpload(t, &upload)
	expect.Equal(t, "Content-Type", seen.Header.Get("Content-Type"), "multipart/form-data; boundary="+boundary)
	expect.Equal(t, "body", seen.Payload, "--"+boundary+"\r\nContent-Disposition: form-data; name=\"a%0A\"; name*=UTF-8''%61%0A\r\n\r\n1\r\n\r\n"+
		"--"+boundary+"\r\nContent-Disposition: form-data; name=\"z\"\r\n\r\n\r\n"+
		"--"+boundary+"\r\nContent-Disposition: form-data; name=\"file\"; filename=\"é \\\"1\\\"\\\\.csv\"\r\nContent-Type: text/csv\r\n\r\na,b\n\r\n"+
		"--"+boundary+"--\r\n")
	expect.Equal(t, "hash", fmt.Sprintf("%x", sha256.Sum256([]byte("4:file,11:"+upload.FileName+",8:text/csv,2:a\n,3:1\r\n,1:z,0:,\na,b\n"))), boundary)
}

func TestMultipartIsReadBackWhateverItsNames(t *testing.T) {
	for _, name := range []string{"картка 退款 😀.md", `a"; name="b`, `back\slash\`, "a\r\nContent-Type: x\r\n\r\n", "50%0A\x00'*"} {
		upload := uploadOf("--\r\n" + name)
		upload.Field, upload.FileName, upload.Form = "f"+name, name, map[string]string{name: "\r\n--" + name}
		seen := sendUpload(t, upload)
		_, params, err := mime.ParseMediaType(seen.Header.Get("Content-Type"))
		expect.NoError(t, err)
		form, err := multipart.NewReader(strings.NewReader(seen.Payload), params["boundary"]).ReadForm(1 << 20)
		expect.NoError(t, err)
		expect.Equal(t, "values", fmt.Sprint(form.Value), fmt.Sprint(map[string][]string{name: {upload.Form[name]}}))
		file := form.File[upload.Field][0]
		expect.Equal(t, "file", fmt.Sprint(len(form.File), file.Filename, file.Size), fmt.Sprint(1, name, upload.Size))
	}
	expect.Equal(t, "an empty file", sendUpload(t, uploadOf("")).Payload, "")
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
	expect.NoError(t, err)
	expect.NoError(t, file.Close())
	return file
}

func TestBadUploadIsRefusedUnsent(t *testing.T) {
	s, text := testkit.NewScript(t, testkit.Created), strings.NewReader("abc")
	client := testkit.NewClient(t, s.Transport)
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
		expect.Is(t, err, sursa.ErrInvalidArgument)
		expect.Says(t, err, want, "not applied")
	}
	expect.Says(t, client.Do(t.Context(), "POST", "/v1/x", uploadOf("a"), nil, sursa.WithExtraFields(map[string]any{"a": 1})), "in its Form")
	expect.Is(t, testkit.ErrOf(sursa.JSONBody(uploadOf("a"))), sursa.ErrInvalidArgument)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expect.Is(t, client.Do(ctx, "POST", "/v1/x", sursa.Upload{Content: zeros{}, Size: 1 << 50, Field: "f"}, nil), context.Canceled)
	expect.Equal(t, "requests", len(s.Requests()), 0)
}

func TestContentThatFailsMidwayEndsTheCall(t *testing.T) {
	for want, after := range map[string]io.ReaderAt{"shorter than": strings.NewReader("a"), "already closed": closedFile(t)} {
		testkit.OverBothVersions(t, want, func(t *testing.T, serve func(http.Handler) testkit.Site) {
			content := changing{strings.NewReader("abc"), after, new(atomic.Bool)}
			s := serve(&testkit.InTurn{Steps: testkit.Steps{func(w http.ResponseWriter, r *http.Request) { content.changed.Store(true); testkit.Failure(503)(w, r) }}})
			err := s.Client(t).Do(t.Context(), "POST", "/v1/x", sursa.Upload{Content: content, Size: 3}, nil)
			expect.Says(t, err, want, "2 attempts")
			expect.Equal(t, "retryable", sursa.IsRetryable(err), false)
		})
	}
}

func TestOnlyAStalledUploadTimesOut(t *testing.T) {
	for pause, want := range map[time.Duration]error{20 * time.Second: nil, 40 * time.Second: sursa.ErrAttemptTimeout} {
		testkit.Bubble(t, pause.String(), func(t *testing.T) {
			client := testkit.NewClient(t, testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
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
			expect.Is(t, client.Do(t.Context(), "POST", "/v1/x", uploadOf(strings.Repeat("x", 10_000)), nil), want)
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
		testkit.Drop(w, r)
	}
	hash := sha256.New()
	n, _ := io.Copy(hash, r.Body)
	key, sum := r.Header.Get("Idempotency-Key"), string(hash.Sum(nil))
	switch earlier, seen := s.stored[key]; {
	case n != r.ContentLength || seen && earlier != sum:
		w.WriteHeader(http.StatusBadRequest)
	case !seen:
		s.stored[key] = sum
		testkit.Drop(w, r)
	default:
		testkit.OK("")(w, r)
	}
}

func uploadRockily(t testing.TB, size int64, field string, connect func(http.Handler) *sursa.Client) {
	store := &rockyStore{stored: map[string]string{}}
	expect.NoError(t, connect(store).Do(t.Context(), "POST", "/v1/uploads", sursa.Upload{Content: zeros{}, Size: size, Field: field}, nil))
	store.mu.Lock()
	defer store.mu.Unlock()
	expect.Equal(t, "requests and uploads stored", fmt.Sprint(store.requests, len(store.stored)), "3 1")
}

func TestUploadSurvivesACutAndALostReply(t *testing.T) {
	for _, field := range []string{"", "file"} {
		testkit.OverBothVersions(t, "field "+field, func(t *testing.T, serve func(http.Handler) testkit.Site) {
			uploadRockily(t, 8<<20, field, func(h http.Handler) *sursa.Client { return serve(h).Client(t) })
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
					return testkit.NewClient(b, server.Client().Transport, sursa.WithBaseURL(server.URL), testkit.QuickRetries())
				})
			}
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			b.ReportMetric(float64(m.HeapSys)/(1<<20), "MiB-peak-heap")
			testkit.AtMost(b, "MiB that the heap has ever reserved", int(m.HeapSys>>20), 31)
		})
	}
}
