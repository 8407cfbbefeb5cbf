package scenarios_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

const doneEvent = "event: done\ndata: {\"conversation_id\":\"private\"}\n\n"

// chatFunc asks a question, and returns the text of its answer.
type chatFunc func(*sursa.Client, ...sursa.CallOption) (string, error)

// eachChat runs a test with Ask and with Stream, on the fake clock.
func eachChat(t *testing.T, name string, test func(*testing.T, chatFunc)) {
	testkit.Bubble(t, name+" to Ask", func(t *testing.T) {
		test(t, func(c *sursa.Client, opts ...sursa.CallOption) (string, error) {
			answer, err := c.Chat.Ask(t.Context(), testkit.Question(), opts...)
			if err != nil {
				return "", err
			}
			return answer.Text, nil
		})
	})
	testkit.Bubble(t, name+" to Stream", func(t *testing.T) {
		test(t, func(c *sursa.Client, opts ...sursa.CallOption) (string, error) {
			var text strings.Builder
			for event, err := range c.Chat.Stream(t.Context(), testkit.Question(), opts...) {
				if err != nil {
					return "", err
				}
				text.WriteString(event.Text)
			}
			return text.String(), nil
		})
	})
}

func TestChatWhoseTextMayBeInUnknownEventsIsAnError(t *testing.T) {
	const unknown, noSources = "event: token\ndata: private\n\n", "event: sources\ndata: {\"items\":[]}\n\n"
	for name, r := range map[string]struct{ stream, text, names string }{
		"unknown events":    {unknown + unknown + "event: usage\ndata: 1\n\n" + doneEvent, "", `are "token", "usage";`},
		"an unnamed one":    {"data: private\n\n" + doneEvent, "", `"message"`},
		"an empty delta":    {testkit.Deltas("") + unknown + doneEvent, "", `"token"`},
		"a bare done":       {unknown + noSources + "event: done\n\n", "", `"token"`},
		"renamed text":      {"event: delta\ndata: {\"content\":\"private\"}\n\n" + doneEvent, "", `"content"`},
		"renamed items":     {"event: sources\ndata: {\"cards\":[\"private\"]}\n\n" + doneEvent, "", `"cards"`},
		"text after them":   {unknown + testkit.Deltas("a") + doneEvent, "a", ""},
		"text before them":  {testkit.Deltas("a") + unknown + doneEvent, "a", ""},
		"an empty answer":   {doneEvent, "", ""},
		"only known events": {testkit.Deltas("") + noSources + doneEvent, "", ""},
		"comments":          {": ping\n\n" + doneEvent, "", ""},
		"one after the end": {doneEvent + unknown, "", ""},

		// An event with no data is dropped.
		"a bare ping":         {"event: ping\n\nevent: ping\ndata:\n\nid: 1\n\n" + doneEvent, "", ""},
		"bare known events":   {"event: sources\n\nevent: delta\n\nevent: error\n\n" + testkit.Deltas("a") + doneEvent, "a", ""},
		"a bare done ends it": {testkit.Deltas("a") + "event: done\n\n" + testkit.Deltas("b"), "a", ""},
	} {
		eachChat(t, name, func(t *testing.T, chat chatFunc) {
			s := testkit.NewScript(t, testkit.Events(r.stream))
			client, once := testkit.NewClient(t, s.Transport), []sursa.CallOption{sursatest.NewJournal().Once("acme", "chat")}
			for _, opts := range [][]sursa.CallOption{nil, once, once} {
				text, err := chat(client, opts...)
				expectGuess(t, err, r.names)
				expect.Equal(t, "text", text, r.text)
				expect.Different(t, "outcomes", sursa.OutcomeOf(err), testkit.NotApplied)
			}
			requests := 2 // the last call gets the journal's stored reply
			if r.names != "" {
				requests = 3 // a chat that failed is not stored, and no call is retried
			}
			expect.Equal(t, "requests", len(s.Requests()), requests)
		})
	}
}

func TestStreamDeliversUnknownEventsBeforeItsErrorAndDropsBareOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.NewScript(t, testkit.Events("event: ping\n\nevent: token\ndata: private\n\n"), testkit.Events("event: sources\n\n"+doneEvent))
		var types []string
		var last error
		for event, err := range testkit.NewClient(t, s.Transport).Chat.Stream(t.Context(), testkit.Question()) {
			types, last = append(types, event.Type), err
		}
		expect.Equal(t, "types", fmt.Sprintf("%q", types), `["token" ""]`)
		expectGuess(t, last, `"token"`)
	})
}

// generating is a transport whose replies are written as they are read.
func generating(write func(w io.Writer, attempt int)) http.RoundTripper {
	attempts := 0
	return testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		body, w := io.Pipe()
		attempts++
		go func(attempt int) { write(w, attempt); _ = w.Close() }(attempts)
		return &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}, nil
	})
}

func TestWholeEventsCountAgainstTheLimitOfEachAttempt(t *testing.T) {
	large := strings.Repeat("x", 1<<14)
	for name, r := range map[string]struct {
		event           string
		count, attempts int
		err             error
	}{
		"data with no text":  {"event: usage\ndata: " + large + "\n\n", 2100, 1, sursa.ErrUnexpectedResponse},
		"long types":         {"event: " + large + "\ndata: 1\n\n", 2100, 1, sursa.ErrUnexpectedResponse},
		"padded deltas":      {"event: delta\ndata: {\"text\":\"\",\"pad\":\"" + large + "\"}\n\n", 2100, 1, sursa.ErrUnexpectedResponse},
		"just below it":      {"event: usage\ndata: " + large + "\n\n", 2040, 1, nil},
		"20 MiB, twice":      {"event: usage\ndata: " + large + "\n\n", 1280, 2, nil},
		"many a small delta": {testkit.Deltas("word "), 100_000, 1, nil},
	} {
		eachChat(t, name, func(t *testing.T, chat chatFunc) {
			var reply sursa.Response
			_, err := chat(testkit.NewClient(t, generating(func(w io.Writer, attempt int) {
				_, _ = io.WriteString(w, testkit.Deltas("a")+strings.Repeat(r.event, r.count))
				if attempt == r.attempts {
					_, _ = io.WriteString(w, doneEvent)
				}
			})), sursa.WithResponseInto(&reply))
			expect.Is(t, err, r.err)
			expect.Equal(t, "attempts", reply.Attempts, r.attempts)
			expect.Different(t, "outcomes", sursa.OutcomeOf(err), testkit.NotApplied)
		})
	}
}

func TestTinyDistinctEventsTakeBoundedMemory(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc) //nolint:gosec // far below the limit
	}
	synctest.Test(t, func(t *testing.T) {
		client := testkit.NewClient(t, generating(func(w io.Writer, _ int) {
			var events []byte
			for i := range 10_000_000 {
				if events = fmt.Appendf(events, "data: %d\n\n", i); len(events) < 4096 {
					continue
				}
				if _, err := w.Write(events); err != nil {
					return
				}
				events = events[:0]
			}
		}), testkit.MaxAttempts(1))
		before, events := heap(), 0
		for _, err := range client.Chat.Stream(t.Context(), testkit.Question()) {
			if err != nil {
				expect.Is(t, err, sursa.ErrUnexpectedResponse)
				expect.Says(t, err, "32 MiB")
			} else if events++; events == 1<<19 {
				testkit.AtMost(t, "bytes held", heap()-before, 32<<20)
			}
		}
		expect.Equal(t, "events", events, 1<<19)
	})
}
