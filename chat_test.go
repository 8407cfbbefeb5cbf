package sursa_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

const done = "event: done\ndata: {\"conversation_id\":\"c1\"}\n\n"

func deltas(texts ...string) string {
	var stream strings.Builder
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		fmt.Fprintf(&stream, "event: delta\ndata: {\"text\":%s}\n\n", quoted)
	}
	return stream.String()
}

func sources(id string) string {
	return "event: sources\ndata: {\"items\":[{\"card_id\":\"" + id + "\"}]}\n\n"
}

// events is a step that sends a stream, does each of then, and ends cleanly.
func events(stream string, then ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply(200, stream, "Content-Type", "text/event-stream; charset=utf-8")(w, r)
		_ = http.NewResponseController(w).Flush()
		for _, step := range then {
			step(w, r)
		}
	}
}

// streaming is a transport with no network that gives each request the next body.
func streaming(next func() io.Reader) http.RoundTripper {
	return roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(next())}, nil
	})
}

func question() sursa.ChatRequest { return sursa.ChatRequest{Question: "Why?"} }

// transcript is what a range over Stream sees: text as it is, and other events in brackets.
func transcript(t testing.TB, client *sursa.Client) (string, error) {
	var seen strings.Builder
	var last error
	for event, err := range client.Chat.Stream(t.Context(), question()) {
		noError(t, last)
		switch last = err; {
		case err != nil:
		case event.Type == sursa.ChatEventDelta:
			var data struct{ Text string }
			noError(t, json.Unmarshal(event.Data, &data))
			equal(t, "text in Data", data.Text, event.Text)
			seen.WriteString(event.Text)
		case event.Type == sursa.ChatEventSources:
			fmt.Fprintf(&seen, "[%s]", event.Sources[0].CardID)
		default:
			fmt.Fprintf(&seen, "[%s%s]", event.Type, event.ConversationID)
		}
	}
	return seen.String(), last
}

func TestStream(t *testing.T) {
	const usage = "event: usage\ndata: 1\n\n"
	const errorEvent = "event: error\ndata: {\"error\":{\"code\":\"chat.failed\"}}\n\n"
	for name, r := range map[string]struct {
		steps    steps
		want     string
		attempts int
		err      error
	}{
		"whole":                     {steps{events(deltas("a", "b") + sources("s") + done + deltas("late"))}, "ab[s][donec1]", 1, nil},
		"odd events":                {steps{events("event: usage\ndata: 1\n\nid: 7\n\ndata: x\n\nevent: done\n\n")}, "[usage][message][done]", 1, nil},
		"after a 503":               {steps{failure(503), events(deltas("a") + done)}, "a[donec1]", 2, nil},
		"cut, then split anew":      {steps{events(deltas("ab", "c"), drop), events(deltas("a", "bcd", "e") + done)}, "abcde[donec1]", 2, nil},
		"stalled":                   {steps{events(deltas("a"), stall), events(deltas("ab") + done)}, "ab[donec1]", 2, nil},
		"cut while catching up":     {steps{events(deltas("abc")), events(deltas("a")), events(deltas("abc") + done)}, "abc[donec1]", 3, nil},
		"latest sources follow":     {steps{events(sources("1") + deltas("ab")), events(sources("2") + "event: usage\n\n" + deltas("a") + sources("3") + deltas("bc") + done)}, "[1]ab[3]c[donec1]", 2, nil},
		"never finished":            {steps{events(deltas("a", "b"))}, "ab", 5, sursa.ErrStreamIncomplete},
		"done is cut":               {steps{events(deltas("a") + strings.TrimSuffix(done, "\n"))}, "a", 5, sursa.ErrStreamIncomplete},
		"cut, then no connection":   {steps{events(deltas("a"), drop), drop}, "a", 5, sursa.ErrStreamIncomplete},
		"cut, then only 503":        {steps{events(deltas("a"), drop), failure(503)}, "a", 5, sursa.ErrStreamIncomplete},
		"different answer":          {steps{events(deltas("yes")), events(deltas("yo!!") + done)}, "yes", 2, sursa.ErrStreamDiverged},
		"shorter answer":            {steps{events(deltas("yes")), events(deltas("ye") + done)}, "yes", 2, sursa.ErrStreamDiverged},
		"error event":               {steps{events(deltas("a")), events(deltas("a") + errorEvent + done)}, "a", 2, sursa.Code("chat.failed")},
		"event over 1 MiB":          {steps{events(deltas("a", strings.Repeat("x", 1<<20)) + done)}, "a", 1, sursa.ErrUnexpectedResponse},
		"delta with no text":        {steps{events("event: delta\ndata: {\"content\":\"a\"}\n\n" + done)}, "", 1, sursa.ErrUnexpectedResponse},
		"sources with no items":     {steps{events("event: sources\ndata: {}\n\n" + done)}, "", 1, sursa.ErrUnexpectedResponse},
		"done that is no JSON":      {steps{events("event: done\ndata: bye\n\n")}, "", 1, sursa.ErrUnexpectedResponse},
		"no event stream":           {steps{reply(200, done)}, "", 1, sursa.ErrUnexpectedResponse},
		"a sign-in page":            {steps{reply(200, "<html>"+done), events(deltas("a") + done)}, "a[donec1]", 2, nil},
		"an error in a 200":         {steps{reply(200, envelope("chat.off"))}, "", 1, sursa.Code("chat.off")},
		"null text":                 {steps{events("event: delta\ndata: {\"text\":null}\n\n" + deltas("a") + done)}, "a[donec1]", 1, nil},
		"cut after the sources":     {steps{events(deltas("a") + sources("s")), events(deltas("a") + sources("s") + done)}, "a[s][donec1]", 2, nil},
		"cut before any text":       {steps{events(sources("s")), events(sources("s") + deltas("a") + done)}, "[s]a[donec1]", 2, nil},
		"the same sources first":    {steps{events(sources("s") + deltas("a")), events(sources("s") + deltas("ab") + done)}, "[s]ab[donec1]", 2, nil},
		"cut between equal events":  {steps{events(deltas("a") + usage), events(deltas("a") + usage + usage + done)}, "a[usage][usage][donec1]", 2, nil},
		"event after another split": {steps{events(deltas("a") + usage), events(deltas("ab") + usage + done)}, "a[usage]b[donec1]", 2, nil},
		"new sources outlive a cut": {steps{events(deltas("ab")), events(sources("s") + deltas("a")), events(sources("s") + deltas("ab") + done)}, "ab[s][donec1]", 3, nil},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, r.steps...)
			got, err := transcript(t, newClient(t, s.transport))
			equal(t, "transcript", got, r.want)
			is(t, err, r.err)
			equal(t, "requests", len(s.requests()), r.attempts)
			for _, seen := range s.requests() {
				equal(t, "body", seen.body, s.requests()[0].body)
			}
			if err != nil {
				equal(t, "outcome", sursa.OutcomeOf(err), unknown)
				equal(t, "retryable", sursa.IsRetryable(err), r.attempts == 5)
			}
			if r.attempts < 5 {
				isNot(t, err, sursa.ErrStreamIncomplete)
			}
		})
	}
}

func TestErrorEventIsAnAPIErrorWithStatus200(t *testing.T) {
	s := newScript(t, events("event: error\ndata: "+envelope("chat.failed")+"\n\n"))
	e := as[*sursa.APIError](t, errOf(newClient(t, s.transport).Chat.Ask(t.Context(), question())))
	equal(t, "error", e.Error(), "200 chat.failed: it failed (request ID req_1)")
}

func TestAskDoesNotHideTextInUnknownEvents(t *testing.T) {
	ask := func(stream string) (*sursa.ChatAnswer, error) {
		return newClient(t, newScript(t, events(stream+done)).transport).Chat.Ask(t.Context(), question())
	}
	const others = "event: ping\n\nevent: token\ndata: {\"text\":\"Yes\"}\n\n"
	_, err := ask(others)
	is(t, err, sursa.ErrUnexpectedResponse)
	says(t, err, `"token"`)

	noError(t, errOf(ask("")))
	answer, err := ask(others + deltas("a") + "event: sources\ndata: {\"items\":null}\n\n")
	noError(t, err)
	equal(t, "answer", fmt.Sprint(*answer), "{a c1 []}")
}

func TestPanicInTheCallersLoopEndsTheHookAndGoesOn(t *testing.T) {
	var ended []error
	client := newClient(t, newScript(t, events(deltas("a")+done)).transport, recordEnds(&ended))
	defer func() {
		equal(t, "panic", recover(), "the caller's")
		equal(t, "ends", len(ended), 1)
		says(t, ended[0], "panic", "outcome unknown")
	}()
	for range client.Chat.Stream(t.Context(), question()) {
		panic("the caller's")
	}
}

func TestAskStartsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript(t, events(sources("old")+deltas("No"), drop), events(deltas("Yes", ".")+done))
		answer, err := newClient(t, s.transport).Chat.Ask(t.Context(), question())
		noError(t, err)
		equal(t, "answer", fmt.Sprint(*answer), "{Yes. c1 []}")
	})
}

// The body is golden, as in TestCardRequestsAreGolden.
func TestChatKeyGoesInTheBody(t *testing.T) {
	s := newScript(t, events(done))
	client := newClient(t, s.transport)
	noError(t, errOf(client.Chat.Ask(t.Context(), sursa.ChatRequest{Question: "Q", ConversationID: "c"},
		sursa.WithIdempotencyKey("k"), sursa.WithExtraFields(map[string]any{"request_id": "theirs", "lang": "uk"}))))
	sent := s.requests()[0]
	equal(t, "request", sent.Method+sent.RequestURI+sent.key()+sent.body, `POST/v1/chat{"conversation_id":"c","lang":"uk","question":"Q","request_id":"k"}`)
	equal(t, "Accept", sent.Header.Get("Accept"), "text/event-stream")

	stream := client.Chat.Stream(t.Context(), question())
	for range 2 {
		for _, err := range stream {
			noError(t, err)
		}
	}
	expect.Different(t, "bodies", s.requests()[1].body, s.requests()[2].body)
}

func TestCutAtEveryByteGivesTheTextOnce(t *testing.T) {
	const text = "Повернення — 14 днів 😀 \"é\" <b>\n退款"
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose
	split := func() string {
		var pieces []string
		for rest := []rune(text); len(rest) > 0; {
			n := 1 + random.IntN(min(len(rest), 6))
			pieces, rest = append(pieces, string(rest[:n])), rest[n:]
		}
		return strings.ReplaceAll(deltas(pieces...)+done, "\n", []string{"\n", "\r"}[random.IntN(2)])
	}
	synctest.Test(t, func(t *testing.T) {
		first := split()
		for cut := range len(first) {
			second := split()
			bodies := []io.Reader{
				strings.NewReader(first[:cut]),
				io.MultiReader(strings.NewReader(second[:random.IntN(len(second))]), iotest.ErrReader(io.ErrUnexpectedEOF)),
				strings.NewReader(split()),
			}
			got, err := transcript(t, newClient(t, streaming(func() (body io.Reader) { body, bodies = bodies[0], bodies[1:]; return body })))
			noError(t, err)
			equal(t, fmt.Sprint("transcript, cut at ", cut), got, text+"[donec1]")
			equal(t, "unused bodies", len(bodies), 0)
		}
	})
}

func TestStreamFraming(t *testing.T) {
	for _, end := range []string{"\n", "\r", "\r\n"} {
		stream := "\uFEFF" + deltas("é") + ": ping\n\n\nevent:delta\n: inside\ndata:{\"text\":\ndata: \"b\"}\n\n" + done
		got, err := transcript(t, newClient(t, streaming(func() io.Reader {
			return iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", end)))
		}), maxAttempts(1)))
		noError(t, err)
		equal(t, fmt.Sprintf("transcript with %q", end), got, "éb[donec1]")
	}
	big := strings.Repeat("x", 900_000)
	answer, err := newClient(t, newScript(t, events(deltas(big)+done)).transport).Chat.Ask(t.Context(), question())
	noError(t, err)
	if answer.Text != big {
		t.Errorf("the answer has %d bytes and starts %.40q, want the %d of the event", len(answer.Text), answer.Text, len(big))
	}
}

func TestEndlessAnswerIsRefusedAt32MiB(t *testing.T) {
	client := newClient(t, streaming(func() io.Reader {
		return strings.NewReader(strings.Repeat(deltas(strings.Repeat("x", 1<<15)), 1<<10+1) + done)
	}))
	_, err := client.Chat.Ask(t.Context(), question())
	is(t, err, sursa.ErrUnexpectedResponse)
	says(t, err, "32 MiB")
}

func TestOnlySilenceTimesAStreamOut(t *testing.T) {
	const timeout = 200 * time.Millisecond
	for name, beat := range map[string]string{"deltas": deltas("."), "comments": ": ping\n\n"} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, events(deltas("a"), func(w http.ResponseWriter, _ *http.Request) {
				for _, part := range append(strings.SplitAfter(strings.Repeat(beat, 20), beat), done) {
					time.Sleep(50 * time.Millisecond)
					_, _ = io.WriteString(w, part)
					_ = http.NewResponseController(w).Flush()
				}
			}))
			client := newClient(t, nil, sursa.WithHTTPClient(&http.Client{Transport: s.transport, Timeout: timeout}), maxAttempts(1))
			noError(t, errOf(client.Chat.Ask(t.Context(), question())))
			noError(t, errOf(client.Chat.Ask(t.Context(), question(), sursa.WithAttemptTimeout(timeout))))

			start := time.Now()
			for event, err := range client.Chat.Stream(t.Context(), question(), sursa.WithAttemptTimeout(timeout)) {
				noError(t, err)
				if event.Text == "a" {
					equal(t, "time to the first text", time.Since(start), 0)
					time.Sleep(time.Hour) // the caller's own time
				}
			}
		})
	}
}

// A bubble fails if a goroutine outlives it. Each handler here ends only when its connection closes.
func TestLeavingAStreamClosesItsConnection(t *testing.T) {
	for name, leave := range map[string]func(context.CancelFunc) (stay bool){
		"break":  func(context.CancelFunc) bool { return false },
		"cancel": func(cancel context.CancelFunc) bool { cancel(); return true },
		"panic":  func(context.CancelFunc) bool { panic("the caller's") },
	} {
		bubble(t, name, func(t *testing.T) {
			s := newScript(t, events(deltas("a", "b"), stall))
			s.transport.DisableKeepAlives = false
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			defer func() {
				equal(t, "panicked", recover() != nil, name == "panic")
				synctest.Wait()
				equal(t, "requests", len(s.requests()), 1)
				is(t, s.requests()[0].Context().Err(), context.Canceled)
			}()
			for event, err := range newClient(t, s.transport).Chat.Stream(ctx, question()) {
				if err != nil {
					is(t, err, context.Canceled)
				} else if equal(t, "text", event.Text, "a"); !leave(cancel) {
					break
				}
			}
		})
	}
}

func TestCutChatRunsOnceAtTheFake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.SetChat(func(req sursa.ChatRequest) sursa.ChatAnswer {
			return sursa.ChatAnswer{Text: fmt.Sprint(req.Question, " Answer ", len(server.Requests())), ConversationID: "c"}
		})
		server.Inject(sursatest.Fault{CutAfterEvents: 1})
		server.Inject(sursatest.Fault{CutAfterEvents: 99})
		got, err := transcript(t, server.Client())
		noError(t, err)
		equal(t, "transcript", got, "Why? Answer 1[donec]")
		equal(t, "requests", len(server.Requests()), 3)
		equal(t, "executions", executed(server), 1)
	})
}

func BenchmarkStream(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		stream := strings.Repeat(deltas("word "), n) + done
		client := newClient(b, streaming(func() io.Reader { return strings.NewReader(stream) }))
		b.Run(fmt.Sprint(n, "-deltas"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range client.Chat.Stream(context.Background(), question()) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
