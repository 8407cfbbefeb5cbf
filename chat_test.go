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
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

const done = "event: done\ndata: {\"conversation_id\":\"c1\"}\n\n"

func sources(id string) string {
	return "event: sources\ndata: {\"items\":[{\"card_id\":\"" + id + "\"}]}\n\n"
}

// streaming is a transport with no network that gives each request the next body.
func streaming(next func() io.Reader) http.RoundTripper {
	return testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(next())}, nil
	})
}

// transcript is what a range over Stream sees: text as it is, and other events in brackets.
func transcript(t testing.TB, client *sursa.Client) (string, error) {
	var seen strings.Builder
	var last error
	for event, err := range client.Chat.Stream(t.Context(), testkit.Question()) {
		expect.NoError(t, last)
		switch last = err; {
		case err != nil:
		case event.Type == sursa.ChatEventDelta:
			var data struct{ Text string }
			expect.NoError(t, json.Unmarshal(event.Data, &data))
			expect.Equal(t, "text in Data", data.Text, event.Text)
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
		steps    testkit.Steps
		want     string
		attempts int
		err      error
	}{
		"whole":                     {testkit.Steps{testkit.Events(testkit.Deltas("a", "b") + sources("s") + done + testkit.Deltas("late"))}, "ab[s][donec1]", 1, nil},
		"odd events":                {testkit.Steps{testkit.Events(testkit.Deltas("a") + usage + "id: 7\n\ndata: x\n\nevent: done\n\n")}, "a[usage][message][done]", 1, nil},
		"after a 503":               {testkit.Steps{testkit.Failure(503), testkit.Events(testkit.Deltas("a") + done)}, "a[donec1]", 2, nil},
		"cut, then split anew":      {testkit.Steps{testkit.Events(testkit.Deltas("ab", "c"), testkit.Drop), testkit.Events(testkit.Deltas("a", "bcd", "e") + done)}, "abcde[donec1]", 2, nil},
		"stalled":                   {testkit.Steps{testkit.Events(testkit.Deltas("a"), testkit.Stall), testkit.Events(testkit.Deltas("ab") + done)}, "ab[donec1]", 2, nil},
		"cut while catching up":     {testkit.Steps{testkit.Events(testkit.Deltas("abc")), testkit.Events(testkit.Deltas("a")), testkit.Events(testkit.Deltas("abc") + done)}, "abc[donec1]", 3, nil},
		"latest sources follow":     {testkit.Steps{testkit.Events(sources("1") + testkit.Deltas("ab")), testkit.Events(sources("2") + usage + testkit.Deltas("a") + sources("3") + testkit.Deltas("bc") + done)}, "[1]ab[3]c[donec1]", 2, nil},
		"never finished":            {testkit.Steps{testkit.Events(testkit.Deltas("a", "b"))}, "ab", 5, sursa.ErrStreamIncomplete},
		"done is cut":               {testkit.Steps{testkit.Events(testkit.Deltas("a") + strings.TrimSuffix(done, "\n"))}, "a", 5, sursa.ErrStreamIncomplete},
		"cut, then no connection":   {testkit.Steps{testkit.Events(testkit.Deltas("a"), testkit.Drop), testkit.Drop}, "a", 5, sursa.ErrStreamIncomplete},
		"cut, then only 503":        {testkit.Steps{testkit.Events(testkit.Deltas("a"), testkit.Drop), testkit.Failure(503)}, "a", 5, sursa.ErrStreamIncomplete},
		"different answer":          {testkit.Steps{testkit.Events(testkit.Deltas("yes")), testkit.Events(testkit.Deltas("yo!!") + done)}, "yes", 2, sursa.ErrStreamDiverged},
		"shorter answer":            {testkit.Steps{testkit.Events(testkit.Deltas("yes")), testkit.Events(testkit.Deltas("ye") + done)}, "yes", 2, sursa.ErrStreamDiverged},
		"error event":               {testkit.Steps{testkit.Events(testkit.Deltas("a")), testkit.Events(testkit.Deltas("a") + errorEvent + done)}, "a", 2, sursa.Code("chat.failed")},
		"event over 1 MiB":          {testkit.Steps{testkit.Events(testkit.Deltas("a", strings.Repeat("x", 1<<20)) + done)}, "a", 1, sursa.ErrUnexpectedResponse},
		"delta with no text":        {testkit.Steps{testkit.Events("event: delta\ndata: {\"content\":\"a\"}\n\n" + done)}, "", 1, sursa.ErrUnexpectedResponse},
		"sources with no items":     {testkit.Steps{testkit.Events("event: sources\ndata: {}\n\n" + done)}, "", 1, sursa.ErrUnexpectedResponse},
		"done that is no JSON":      {testkit.Steps{testkit.Events("event: done\ndata: bye\n\n")}, "", 1, sursa.ErrUnexpectedResponse},
		"no event stream":           {testkit.Steps{testkit.OK(done)}, "", 1, sursa.ErrUnexpectedResponse},
		"a sign-in page":            {testkit.Steps{testkit.Reply(200, "<html>"+done), testkit.Events(testkit.Deltas("a") + done)}, "a[donec1]", 2, nil},
		"an error in a 200":         {testkit.Steps{testkit.OK(testkit.Envelope("chat.off"))}, "", 1, sursa.Code("chat.off")},
		"null text":                 {testkit.Steps{testkit.Events("event: delta\ndata: {\"text\":null}\n\n" + testkit.Deltas("a") + done)}, "a[donec1]", 1, nil},
		"cut after the sources":     {testkit.Steps{testkit.Events(testkit.Deltas("a") + sources("s")), testkit.Events(testkit.Deltas("a") + sources("s") + done)}, "a[s][donec1]", 2, nil},
		"cut before any text":       {testkit.Steps{testkit.Events(sources("s")), testkit.Events(sources("s") + testkit.Deltas("a") + done)}, "[s]a[donec1]", 2, nil},
		"the same sources first":    {testkit.Steps{testkit.Events(sources("s") + testkit.Deltas("a")), testkit.Events(sources("s") + testkit.Deltas("ab") + done)}, "[s]ab[donec1]", 2, nil},
		"cut between equal events":  {testkit.Steps{testkit.Events(testkit.Deltas("a") + usage), testkit.Events(testkit.Deltas("a") + usage + usage + done)}, "a[usage][usage][donec1]", 2, nil},
		"event after another split": {testkit.Steps{testkit.Events(testkit.Deltas("a") + usage), testkit.Events(testkit.Deltas("ab") + usage + done)}, "a[usage]b[donec1]", 2, nil},
		"new sources outlive a cut": {testkit.Steps{testkit.Events(testkit.Deltas("ab")), testkit.Events(sources("s") + testkit.Deltas("a")), testkit.Events(sources("s") + testkit.Deltas("ab") + done)}, "ab[s][donec1]", 3, nil},
	} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, r.steps...)
			got, err := transcript(t, testkit.NewClient(t, s.Transport))
			expect.Equal(t, "transcript", got, r.want)
			expect.Is(t, err, r.err)
			expect.Equal(t, "requests", len(s.Requests()), r.attempts)
			for _, seen := range s.Requests() {
				expect.Equal(t, "body", seen.Payload, s.Requests()[0].Payload)
			}
			if err != nil {
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), testkit.Unknown)
				expect.Equal(t, "retryable", sursa.IsRetryable(err), r.attempts == 5)
			}
			if r.attempts < 5 {
				expect.IsNot(t, err, sursa.ErrStreamIncomplete)
			}
		})
	}
}

func TestErrorEventIsAnAPIErrorWithStatus200(t *testing.T) {
	s := testkit.NewScript(t, testkit.Events("event: error\ndata: "+testkit.Envelope("chat.failed")+"\n\n"))
	e := expect.As[*sursa.APIError](t, testkit.ErrOf(testkit.NewClient(t, s.Transport).Chat.Ask(t.Context(), testkit.Question())))
	expect.Equal(t, "error", e.Error(), "200 chat.failed: it failed (request ID req_1)")
}

func TestAskDoesNotHideTextInUnknownEvents(t *testing.T) {
	ask := func(stream string) (*sursa.ChatAnswer, error) {
		return testkit.NewClient(t, testkit.NewScript(t, testkit.Events(stream+done)).Transport).Chat.Ask(t.Context(), testkit.Question())
	}
	const others = "event: ping\n\nevent: token\ndata: {\"text\":\"Yes\"}\n\n"
	_, err := ask(others)
	expect.Is(t, err, sursa.ErrUnexpectedResponse)
	expect.Says(t, err, `"token"`)

	expect.NoError(t, testkit.ErrOf(ask("")))
	answer, err := ask(others + testkit.Deltas("a") + "event: sources\ndata: {\"items\":null}\n\n")
	expect.NoError(t, err)
	expect.Equal(t, "answer", fmt.Sprint(*answer), "{a c1 []}")
}

func TestPanicInTheCallersLoopEndsTheHookAndGoesOn(t *testing.T) {
	var ended []error
	client := testkit.NewClient(t, testkit.NewScript(t, testkit.Events(testkit.Deltas("a")+done)).Transport, testkit.RecordEnds(&ended))
	defer func() {
		expect.Equal(t, "panic", recover(), "the caller's")
		expect.Equal(t, "ends", len(ended), 1)
		expect.Says(t, ended[0], "panic", "outcome unknown")
	}()
	for range client.Chat.Stream(t.Context(), testkit.Question()) {
		panic("the caller's")
	}
}

func TestAskStartsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Events(sources("old")+testkit.Deltas("No"), testkit.Drop), testkit.Events(testkit.Deltas("Yes", ".")+done))
		answer, err := testkit.NewClient(t, s.Transport).Chat.Ask(t.Context(), testkit.Question())
		expect.NoError(t, err)
		expect.Equal(t, "answer", fmt.Sprint(*answer), "{Yes. c1 []}")
	})
}

// The body is golden, as in TestCardRequestsAreGolden.
func TestChatKeyGoesInTheBody(t *testing.T) {
	s := testkit.NewScript(t, testkit.Events(done))
	client := testkit.NewClient(t, s.Transport)
	expect.NoError(t, testkit.ErrOf(client.Chat.Ask(t.Context(), sursa.ChatRequest{Question: "Q", ConversationID: "c"},
		sursa.WithIdempotencyKey("k"), sursa.WithExtraFields(map[string]any{"request_id": "theirs", "lang": "uk"}))))
	sent := s.Requests()[0]
	expect.Equal(t, "request", sent.Method+sent.RequestURI+sent.Key()+sent.Payload, `POST/v1/chat{"conversation_id":"c","lang":"uk","question":"Q","request_id":"k"}`)
	expect.Equal(t, "Accept", sent.Header.Get("Accept"), "text/event-stream")

	stream := client.Chat.Stream(t.Context(), testkit.Question())
	for range 2 {
		for _, err := range stream {
			expect.NoError(t, err)
		}
	}
	expect.Different(t, "bodies", s.Requests()[1].Payload, s.Requests()[2].Payload)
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
		return strings.ReplaceAll(testkit.Deltas(pieces...)+done, "\n", []string{"\n", "\r"}[random.IntN(2)])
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
			got, err := transcript(t, testkit.NewClient(t, streaming(func() (body io.Reader) { body, bodies = bodies[0], bodies[1:]; return body })))
			expect.NoError(t, err)
			expect.Equal(t, fmt.Sprint("transcript, cut at ", cut), got, text+"[donec1]")
			expect.Equal(t, "unused bodies", len(bodies), 0)
		}
	})
}

func TestStreamFraming(t *testing.T) {
	for _, end := range []string{"\n", "\r", "\r\n"} {
		stream := "\uFEFF" + testkit.Deltas("é") + ": ping\n\n\nevent:delta\n: inside\ndata:{\"text\":\ndata: \"b\"}\n\n" + done
		got, err := transcript(t, testkit.NewClient(t, streaming(func() io.Reader {
			return iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", end)))
		}), testkit.MaxAttempts(1)))
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprintf("transcript with %q", end), got, "éb[donec1]")
	}
	big := strings.Repeat("x", 900_000)
	answer, err := testkit.NewClient(t, testkit.NewScript(t, testkit.Events(testkit.Deltas(big)+done)).Transport).Chat.Ask(t.Context(), testkit.Question())
	expect.NoError(t, err)
	if answer.Text != big {
		t.Errorf("the answer has %d bytes and starts %.40q, want the %d of the event", len(answer.Text), answer.Text, len(big))
	}
}

func TestEndlessAnswerIsRefusedAt32MiB(t *testing.T) {
	client := testkit.NewClient(t, streaming(func() io.Reader {
		return strings.NewReader(strings.Repeat(testkit.Deltas(strings.Repeat("x", 1<<15)), 1<<10+1) + done)
	}))
	_, err := client.Chat.Ask(t.Context(), testkit.Question())
	expect.Is(t, err, sursa.ErrUnexpectedResponse)
	expect.Says(t, err, "32 MiB")
}

func TestOnlySilenceTimesAStreamOut(t *testing.T) {
	const timeout = 200 * time.Millisecond
	for name, beat := range map[string]string{"deltas": testkit.Deltas("."), "comments": ": ping\n\n"} {
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Events(testkit.Deltas("a"), func(w http.ResponseWriter, _ *http.Request) {
				for _, part := range append(strings.SplitAfter(strings.Repeat(beat, 20), beat), done) {
					time.Sleep(50 * time.Millisecond)
					_, _ = io.WriteString(w, part)
					_ = http.NewResponseController(w).Flush()
				}
			}))
			client := testkit.NewClient(t, nil, sursa.WithHTTPClient(&http.Client{Transport: s.Transport, Timeout: timeout}), testkit.MaxAttempts(1))
			expect.NoError(t, testkit.ErrOf(client.Chat.Ask(t.Context(), testkit.Question())))
			expect.NoError(t, testkit.ErrOf(client.Chat.Ask(t.Context(), testkit.Question(), sursa.WithAttemptTimeout(timeout))))

			start := time.Now()
			for event, err := range client.Chat.Stream(t.Context(), testkit.Question(), sursa.WithAttemptTimeout(timeout)) {
				expect.NoError(t, err)
				if event.Text == "a" {
					expect.Equal(t, "time to the first text", time.Since(start), 0)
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
		testkit.Bubble(t, name, func(t *testing.T) {
			s := testkit.NewScript(t, testkit.Events(testkit.Deltas("a", "b"), testkit.Stall))
			s.Transport.DisableKeepAlives = false
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			defer func() {
				expect.Equal(t, "panicked", recover() != nil, name == "panic")
				synctest.Wait()
				expect.Equal(t, "requests", len(s.Requests()), 1)
				expect.Is(t, s.Requests()[0].Context().Err(), context.Canceled)
			}()
			for event, err := range testkit.NewClient(t, s.Transport).Chat.Stream(ctx, testkit.Question()) {
				if err != nil {
					expect.Is(t, err, context.Canceled)
				} else if expect.Equal(t, "text", event.Text, "a"); !leave(cancel) {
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
		expect.NoError(t, err)
		expect.Equal(t, "transcript", got, "Why? Answer 1[donec]")
		expect.Equal(t, "requests", len(server.Requests()), 3)
		expect.Equal(t, "executions", testkit.Executed(server), 1)
	})
}

func BenchmarkStream(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		stream := strings.Repeat(testkit.Deltas("word "), n) + done
		client := testkit.NewClient(b, streaming(func() io.Reader { return strings.NewReader(stream) }))
		b.Run(fmt.Sprint(n, "-deltas"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range client.Chat.Stream(context.Background(), testkit.Question()) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
