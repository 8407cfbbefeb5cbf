package sursa_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

// witness notes what can be seen of a call. As a transport, it takes two seconds over each
// request. It refuses one to /v1/cards/busy for a minute, and answers any other with 503.
type witness struct {
	mu   sync.Mutex
	text bytes.Buffer
	resp sursa.Response
}

func (w *witness) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *witness) note(values ...any) { _, _ = fmt.Fprintln(w, values...) }

func (w *witness) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/v1/cards/busy" {
		return &http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {"60"}}}, nil
	}
	w.note(time.Now().UTC().Format("sent at 4:05"), r.URL, r.Header, string(body))
	select {
	case <-time.After(2 * time.Second):
		return &http.Response{StatusCode: 503}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

// effect is an option, and a pattern that shows only if the option was applied, or was refused by name.
type effect struct {
	option any
	shows  string
}

func effects(w *witness) map[string]effect {
	return map[string]effect{
		"WithAPIKey":  {sursa.WithAPIKey("another"), "Bearer another"},
		"WithBaseURL": {sursa.WithBaseURL(testkit.BaseURL + "/v1/cards"), `/v1/cards/v1/|no write came through`},
		"WithHTTPClient": {sursa.WithHTTPClient(&http.Client{Transport: testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
			return nil, io.ErrShortWrite
		})}), "short write"},
		"WithLogger":         {sursa.WithLogger(slog.New(slog.NewTextHandler(w, nil))), "sursa: retrying"},
		"WithProtocol":       {sursa.WithProtocol(sursa.Protocol{KeyHeader: "Other-Key"}), "Other-Key"},
		"WithoutPacing":      {sursa.WithoutPacing(), "sent at 0:00"},
		"WithRetryPolicy":    {testkit.MaxAttempts(2), "2 attempts"},
		"WithAttemptTimeout": {sursa.WithAttemptTimeout(time.Second), "attempt timed out"},
		"WithCallTimeout":    {sursa.WithCallTimeout(time.Second), "deadline exceeded"},
		"WithHeader":         {sursa.WithHeader("Extra", "1"), `Extra:\[1`},
		"WithAttemptHook":    {sursa.WithAttemptHook(func(context.Context, sursa.Attempt) { w.note("hook ran") }), "hook ran"},
		"WithCallHook": {sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
			w.note("hook ran")
			return ctx, nil
		}), "hook ran"},
		"WithReceiptHook": {sursa.WithReceiptHook(func(context.Context, sursa.Receipt) error {
			w.note("hook ran")
			return nil
		}), "hook ran"},
		"WithSendHook": {sursa.WithSendHook(func(context.Context) error {
			w.note("hook ran")
			return nil
		}), "hook ran"},
		"WithIdempotencyKey": {sursa.WithIdempotencyKey("mine"), `Key:\[mine`},
		"WithReceipt":        {sursa.WithReceipt(sursa.Receipt{Key: "mine"}), `Key:\[mine`},
		"WithResponseInto":   {sursa.WithResponseInto(&w.resp), "status into 503"},
		"WithOperation":      {sursa.WithOperation("Named"), "sursa: Named"},
		"WithExtraFields":    {sursa.WithExtraFields(map[string]any{"extra": 1}), `"extra":1`},
		"WithCheck":          {sursa.WithCheck(nil), "the check is nil"},
		"WithArgumentError":  {sursa.WithArgumentError(io.ErrNoProgress), "invalid argument: multiple Read calls"},
		"Once":               {sursatest.NewJournal().Once("acme", "ticket"), "safe to make the same call again"},
		"WithReadOnly":       {sursa.WithReadOnly(), `5 attempts\n`},
	}
}

// way makes a write with options that are given in one of the possible places. It first meets a rate limit.
type way func(ctx context.Context, base, client []sursa.ClientOption, call []sursa.CallOption) error

func throughClient(build func(base, opts []sursa.ClientOption) (*sursa.Client, error)) way {
	return func(ctx context.Context, base, opts []sursa.ClientOption, call []sursa.CallOption) error {
		client, err := build(append(base, sursa.WithAPIKey(testkit.APIKey)), opts)
		if err != nil {
			return err
		}
		_ = client.Do(ctx, "GET", "/v1/cards/busy", nil, nil, testkit.MaxAttempts(1))
		return client.Do(ctx, "POST", "/v1/cards/text", testkit.Refunds(), nil, call...)
	}
}

func throughTransport(ctx context.Context, base, opts []sursa.ClientOption, call []sursa.CallOption) error {
	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), append(base, opts...)...)
	if err != nil {
		return err
	}
	_ = sursa.Track(ctx, func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, "DELETE", testkit.BaseURL+"/v1/cards/busy", http.NoBody)
		req.Header.Set("Authorization", "Bearer "+testkit.APIKey)
		return testkit.ErrOf(transport.RoundTrip(req)) //nolint:bodyclose // it has none
	}, testkit.MaxAttempts(1))
	return testkit.TrackedPost(ctx, transport, call...)
}

func ways() map[string]way {
	return map[string]way{
		"NewClient": throughClient(func(base, opts []sursa.ClientOption) (*sursa.Client, error) {
			return sursa.NewClient(append(base, opts...)...)
		}),
		"With": throughClient(func(base, opts []sursa.ClientOption) (*sursa.Client, error) {
			parent, _ := sursa.NewClient(base...)
			return parent.With(opts...)
		}),
		"inherited by With": throughClient(func(base, opts []sursa.ClientOption) (*sursa.Client, error) {
			parent, _ := sursa.NewClient(append(base, opts...)...)
			return parent.With()
		}),
		"Transport": throughTransport,
	}
}

// The options' values are copied field by field on their way to a call, so each option is tried on each way.
func TestEveryOptionTakesEffectOrIsRefused(t *testing.T) {
	names, err := filepath.Glob("*.go")
	expect.NoError(t, err)
	var source []byte
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			text, err := os.ReadFile(name) //nolint:gosec // the package's own source
			expect.NoError(t, err)
			source = append(source, text...)
		}
	}
	declared := regexp.MustCompile(`(?m)^func (?:\(j \*Journal\) )?(With\w+|Once)`).FindAllStringSubmatch(string(source), -1)
	expect.Equal(t, fmt.Sprint("options declared, beside ", slices.Sorted(maps.Keys(effects(new(witness))))), len(declared), len(effects(new(witness))))

	for wayName, write := range ways() {
		for _, match := range declared {
			testkit.Bubble(t, wayName+"/"+match[1], func(t *testing.T) { checkEffect(t, write, match[1]) })
		}
	}
}

func checkEffect(t *testing.T, write way, name string) {
	w := new(witness)
	e := effects(w)[name]
	pattern := regexp.MustCompile(e.shows + "|leave (" + name + "|it) out")
	try := func(client []sursa.ClientOption, call []sursa.CallOption) string {
		time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
		w.text.Reset()
		w.resp = sursa.Response{}
		w.note(write(t.Context(), []sursa.ClientOption{sursa.WithBaseURL(testkit.BaseURL), sursa.WithHTTPClient(&http.Client{Transport: w})}, client, call))
		w.note("status into", w.resp.StatusCode)
		return w.text.String()
	}
	var seen []string
	if option, ok := e.option.(sursa.ClientOption); ok {
		seen = append(seen, try([]sursa.ClientOption{option}, nil))
	}
	if option, ok := e.option.(sursa.CallOption); ok {
		seen = append(seen, try(nil, []sursa.CallOption{option}))
	}
	expect.Between(t, "places that take the option", len(seen), 1, 2)
	for _, text := range seen {
		if !pattern.MatchString(text) {
			t.Errorf("with the option, %q does not show in:\n%s", pattern, text)
		}
	}
	if text := try(nil, nil); pattern.MatchString(text) {
		t.Errorf("without the option, %q shows in:\n%s", pattern, text)
	}
}
