package journaltest

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

// replies checks what is stored of a reply, and when.
func replies(s suite) {
	for name, r := range map[string]struct {
		status      int
		label, body string
		stored      bool
	}{
		"JSON":       {200, "application/json", ` {"a": 1}` + "\n", true},
		"bytes":      {201, "image/png", "\x00\xff\xfe", true},
		"nothing":    {204, "", "", true},
		"empty 202":  {202, "", "", true},
		"1 MiB":      {200, "application/octet-stream", strings.Repeat("\xff", 1<<20), true},
		"over 1 MiB": {200, "application/octet-stream", strings.Repeat("\xff", 1<<20+1), false},
	} {
		s.by("byte for byte/"+name, func(w world) {
			w, script := w.scripted(testkit.Marked(testkit.Reply(r.status, r.body, "Content-Type", r.label, "Odd", "\xe9", "Set-Cookie", "a=b")))
			var resp sursa.Response
			var body []byte
			send := func() error {
				if w.way == byDo {
					return w.client().Do(w.ctx, http.MethodPost, path, nil, &body, w.once(), sursa.WithResponseInto(&resp))
				}
				return sursa.Track(w.ctx, func(ctx context.Context) (err error) {
					body, err = w.post(ctx, path, "")
					return err
				}, w.once(), sursa.WithResponseInto(&resp))
			}
			expect.NoError(w, send())
			resp, body = sursa.Response{}, nil
			if err := send(); r.stored {
				expect.NoError(w, err)
				expect.Equal(w, "same body", string(body) == r.body, true)
				expect.Equal(w, "status", resp.StatusCode, r.status)
				expect.Equal(w, "headers", resp.Header.Get("Odd")+resp.Header.Get("Set-Cookie"), "\xe9")
			} else {
				w.ends(err, applied, false)
			}
			expect.Equal(w, "requests", len(script.Requests()), 1)
		}, byDo, tracked)
	}
	s.both("a reply that only proves the write is stored", func(w world) {
		w, script := w.scripted(testkit.Reply(201, `{"id":7}`))
		w.ends(w.try(), applied, false)
		var again sursa.Response
		w.ends(w.try(sursa.WithResponseInto(&again)), applied, false)
		expect.Equal(w, "stored body", string(again.Body), `{"id":7}`)
		expect.Equal(w, "requests", len(script.Requests()), 1)
	})
	s.both("a gateway's page is not stored", func(w world) {
		w.ends(w.meets(sursatest.Fault{Gateway: true, Status: 200}), unknown, true)
		w.succeeds()
		w.served(2, 1)
	})
	s.by("a chat is stored when it ends", func(w world) {
		w.server.Inject(sursatest.Fault{CutAfterEvents: 1})
		first, err := w.client().Chat.Ask(w.ctx, testkit.Question(), w.once())
		expect.NoError(w, err)
		var text strings.Builder
		for event, err := range w.rotated().client().Chat.Stream(w.ctx, testkit.Question(), w.once()) {
			expect.NoError(w, err)
			text.WriteString(event.Text)
		}
		expect.Equal(w, "text", text.String(), first.Text)
		w.served(2, 0)
	}, typed)
	s.by("a chat that is left early is not stored in part", func(w world) {
		for range w.client().Chat.Stream(w.ctx, testkit.Question(), w.once()) {
			break
		}
		if answer, err := w.client().Chat.Ask(w.ctx, testkit.Question(), w.once()); err == nil {
			expect.Contains(w, answer.Text, testkit.Question().Question)
		} else {
			w.ends(err, applied, false)
		}
		expect.Equal(w, "executed", testkit.Executed(w.server), 1)
	}, typed)

	errTheirs := errors.New("the function failed")
	failing := func(w world) error {
		return sursa.Track(w.ctx, func(ctx context.Context) error { return cmp.Or(w.step(ctx), errTheirs) }, w.once())
	}
	for status, outcome := range map[int]sursa.Outcome{200: unknown, 202: unknown, 201: applied} {
		reply := testkit.Marked(testkit.Reply(status, testkit.CardJSON))
		s.by(fmt.Sprint("the function fails after a ", status), func(w world) {
			w, script := w.scripted(reply)
			for range 2 {
				w.ends(failing(w), outcome, false, errTheirs)
				expect.Equal(w, "listed", len(w.listed()) == 1, outcome == unknown)
			}
			expect.Equal(w, "ID", w.rotated().succeeds(), "card_1")
			w.ends(failing(w), applied, false, errTheirs) // which is final
			w.lists()
			expect.Equal(w, "requests", len(script.Requests()), 1)
		}, tracked)
		s.by(fmt.Sprint("the function repeats itself and dies after a ", status), func(w world) {
			w, script := w.unkeyed().scripted(reply)
			expect.NoError(w, sursa.Track(w.ctx, func(ctx context.Context) error {
				expect.NoError(w, w.step(ctx))
				w.link.fail(down)
				return w.step(ctx)
			}, w.once()))
			expect.Equal(w, "ID", w.restarted().succeeds(), "card_1")
			expect.Equal(w, "requests", len(script.Requests()), 1)
		}, tracked)
	}
	for name, free := range map[string]func(world, error){
		"Resolve": func(w world, _ error) { expect.NoError(w, w.resolve(notApplied)) },
		"Settle":  func(w world, err error) { w.ends(sursa.Settle(w.ctx, err, finds(false)), notApplied, true) },
	} {
		s.by(name+" drops the reply", func(w world) {
			w, _ = w.scripted(testkit.OK(`{"id":"refused"}`), testkit.Created)
			free(w, failing(w))
			expect.Equal(w, "ID", w.succeeds(), "card_1")
		}, tracked)
	}
	s.by("a reply that the first call had no use for", func(w world) {
		expect.NoError(w, w.client().Do(w.ctx, http.MethodPost, path, sursa.CreateTextCardRequest{Title: w.title, BodyMarkdown: "the private text"}, nil, w.once()))
		expect.Equal(w, "ID", w.succeeds(), w.server.Cards()[0].ID)
		w.served(1, 1)
	}, byDo)
	s.by("a compressed reply is inflated only for a client that did not ask for it", func(w world) {
		var packed strings.Builder
		packer := gzip.NewWriter(&packed)
		_, _ = io.WriteString(packer, testkit.CardJSON)
		expect.NoError(w, packer.Close())
		w, script := w.scripted(testkit.Reply(201, packed.String(), "Content-Encoding", "gzip"))
		for _, r := range [][2]string{{"gzip", packed.String()}, {"gzip", packed.String()}, {"", testkit.CardJSON}} {
			expect.NoError(w, sursa.Track(w.ctx, func(ctx context.Context) error {
				body, err := w.post(ctx, path, "", "Accept-Encoding", r[0])
				expect.Equal(w, "body", string(body), r[1])
				return err
			}, w.once()))
		}
		expect.Equal(w, "requests", len(script.Requests()), 1)
	}, tracked)
	s.by("a chat through a Transport is stored when it ends", func(w world) {
		var answers [2][]byte
		for i := range answers {
			expect.NoError(w, sursa.Track(w.ctx, func(ctx context.Context) (err error) {
				answers[i], err = w.post(ctx, "/v1/chat", `{"question":"Why?","request_id":"`+sursa.KeyFrom(ctx)+`"}`)
				return err
			}, w.once()))
		}
		expect.Contains(w, string(answers[0]), "done")
		expect.Equal(w, "answer", string(answers[1]), string(answers[0]))
		w.served(1, 0)
	}, tracked)
}
