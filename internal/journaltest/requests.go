package journaltest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// requests checks what Once accepts, and what counts as the same request.
func requests(s suite) {
	s.both("bad arguments send nothing", func(w world) {
		for _, bad := range []string{"", strings.Repeat("a", 1001), "a\x00", "\xff"} {
			w.ends(w.named(bad).try(), notApplied, false, sursa.ErrInvalidArgument)
			expect.Is(w, sursa.Track(w.ctx, w.step, w.journal.Once(bad, "name")), sursa.ErrInvalidArgument)
			expect.Is(w, w.named(bad).resolve(applied), sursa.ErrInvalidArgument)
		}
		for _, other := range []sursa.CallOption{
			w.once(), w.named("other").once(), sursa.WithIdempotencyKey("k"), sursa.WithReceipt(sursa.Receipt{Key: "k"}),
		} {
			w.ends(w.try(other), notApplied, false, sursa.ErrInvalidArgument)
		}
		for _, w.journal = range []*sursa.Journal{nil, new(sursa.Journal), sursa.NewJournal(nil)} {
			expect.Is(w, w.try(), sursa.ErrInvalidArgument)
			expect.Is(w, testkit.ErrOf(w.journal.Prune(w.ctx, time.Now())), sursa.ErrInvalidArgument)
		}
		w.served(0, 0)
		expect.Equal(w, "entry", w.stored(), "")
	})
	s.both("the longest account and name", func(w world) {
		var text [2]string
		for i := range text { // random, since a database may compress what it indexes
			for len(text[i]) < 1000 {
				text[i] += rand.Text()
			}
			text[i] = "é'%" + text[i][:996]
		}
		expect.NoError(w, sursa.Track(w.ctx, w.step, w.journal.Once(text[0], text[1])))
		expect.Equal(w, "ID", w.named(text[1]).succeeds(), w.named(text[1]).succeeds())
		w.served(2, 2)
	})
	s.by("a body that cannot be read twice is refused", func(w world) {
		req := testkit.Request(w.ctx, http.MethodPost, testkit.BaseURL+path, "")
		req.GetBody, req.ContentLength, req.Body = nil, 33<<20, io.NopCloser(io.LimitReader(zeros{}, 33<<20))
		w.ends(sursa.Track(w.ctx, func(ctx context.Context) error {
			return testkit.ErrOf(testkit.Fetch(testkit.Through(w.T, w.via), req.WithContext(ctx)))
		}, w.once()), notApplied, false, sursa.ErrInvalidArgument)
		w.served(0, 0)
	}, tracked)
	s.both("a read ignores the name", func(w world) {
		w.link.fail(down)
		for range 2 {
			if w.way == typed {
				expect.NoError(w, testkit.ErrOf(w.client().Cards.List(w.ctx, sursa.ListCardsParams{}, w.once())))
			} else {
				expect.NoError(w, sursa.Track(w.ctx, w.step, w.once(), sursa.WithReadOnly()))
			}
		}
		expect.Equal(w, "requests", len(w.server.Requests()), 2)
	})
	s.both("no request body and no credential is stored", func(w world) {
		w, _ = w.scripted(testkit.Failure(502), testkit.Reply(201, testkit.CardJSON, "Echo", w.apiKey, "Set-Cookie", "session=private"))
		w.ends(w.try(testkit.MaxAttempts(1)), unknown, true)
		expect.Omits(w, w.stored(), "private", w.apiKey)
		w.succeeds()
		var again sursa.Response
		w.rotated().succeeds(sursa.WithResponseInto(&again))
		expect.Omits(w, w.stored()+fmt.Sprint(again.Header), "private", w.apiKey, base64.StdEncoding.EncodeToString([]byte(w.apiKey)))
	})

	type request struct{ path, label, body string }
	form := func(boundary, text string) request {
		return request{path, "multipart/form-data; boundary=" + boundary, "--" + boundary + "\r\n\r\n" + text + "\r\n--" + boundary + "--\r\n"}
	}
	chat := func(key, question string) request {
		return request{"/v1/chat", "application/json", `{"request_id":"` + key + `","question":"` + question + `"}`}
	}
	plain := request{path, "text/plain", "a"}
	for name, r := range map[string]struct {
		first, second request
		same          bool
	}{
		"path":                  {plain, request{path + "s", "text/plain", "a"}, false},
		"query":                 {plain, request{path + "?a", "text/plain", "a"}, false},
		"Content-Type":          {plain, request{path, "text/csv", "a"}, false},
		"boundary":              {form("one", "a"), form("another", "a"), true},
		"part":                  {form("one", "a"), form("another", "b"), false},
		"Route.Key":             {chat("k1", "a"), chat("k2", "a"), true},
		"text beside Route.Key": {chat("k1", "k1"), chat("k2", "k2"), false},
	} {
		s.by("another "+name, func(w world) {
			w, script := w.scripted(testkit.Created)
			send := func(r request) error {
				return sursa.Track(w.ctx, func(ctx context.Context) error {
					_, err := w.post(ctx, r.path, r.body, "Content-Type", r.label)
					return err
				}, w.once())
			}
			expect.NoError(w, send(r.first))
			if err := send(r.second); r.same {
				expect.NoError(w, err)
			} else {
				w.ends(err, unknown, false, sursa.ErrRequestChanged)
			}
			expect.Equal(w, "requests", len(script.Requests()), 1)
		}, tracked)
	}
	s.by("a write that follows a 307 is known by its first request", func(w world) {
		w, script := w.unkeyed().scripted(testkit.Reply(307, "", "Location", "/v1/moved"), testkit.Created)
		expect.Equal(w, "ID", w.succeeds(), w.succeeds())
		expect.Equal(w, "requests", len(script.Requests()), 2)
	}, tracked)
	s.by("a write whose redirect left the Transport stays in doubt", func(w world) {
		w, script := w.scripted(testkit.Reply(307, "", "Location", "/elsewhere"), testkit.Created)
		w.ends(w.unkeyed().try(), unknown, false)
		w.ends(w.unkeyed().try(), unknown, false)
		expect.Equal(w, "requests", len(script.Requests()), 2)
	}, tracked)
	for _, field := range []string{"", "file"} {
		s.by("an upload is compared to its last byte/"+field, func(w world) {
			w, script := w.scripted(testkit.Failure(502), testkit.Created)
			send := func(last string) error {
				content := strings.NewReader(strings.Repeat("a", 100_000) + last)
				upload := sursa.Upload{Content: content, Size: content.Size(), Field: field}
				return w.client().Do(w.ctx, http.MethodPost, path, upload, nil, w.once(), testkit.MaxAttempts(1))
			}
			w.ends(send("a"), unknown, true)
			w.ends(send("b"), unknown, false, sursa.ErrRequestChanged)
			expect.NoError(w, errors.Join(send("a"), send("a")))
			expect.Equal(w, "requests and keys", [2]int{len(script.Requests()), testkit.KeysOf(script)}, [2]int{2, 1})
			expect.Equal(w, "the resend has the same body", script.Requests()[1].Payload == script.Requests()[0].Payload, true)
		}, byDo)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }
