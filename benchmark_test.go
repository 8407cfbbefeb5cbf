package sursa_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa"
)

// echoCard is a transport with no network, which answers with a card of that text.
func echoCard(text string) (http.RoundTripper, sursa.CreateTextCardRequest) {
	req := sursa.CreateTextCardRequest{Title: "Refund policy", BodyMarkdown: text}
	card := []byte(`{"id":"card_1","title":"Refund policy","body_markdown":"` + req.BodyMarkdown +
		`","status":"ready","created_at":"2026-10-24T08:30:00Z","updated_at":"2026-10-24T08:30:00Z"}`)
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		_, _ = io.Copy(io.Discard, r.Body)
		return &http.Response{
			StatusCode:    http.StatusCreated,
			Header:        http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {"req_1"}},
			ContentLength: int64(len(card)),
			Body:          io.NopCloser(bytes.NewReader(card)),
		}, r.Body.Close()
	}), req
}

func TestCreateTextAllocatesLittle(t *testing.T) {
	via, req := echoCard(strings.Repeat("x", 200))
	client := newClient(t, via)
	allocs := testing.AllocsPerRun(200, func() { noError(t, errOf(client.Cards.CreateText(context.Background(), req))) })
	if allocs > 48 {
		t.Errorf("%v allocations, want at most 48", allocs)
	}
}

func BenchmarkCreateText(b *testing.B) { benchmarkCreate(b, strings.Repeat("x", 200)) }

func BenchmarkCreateJapaneseText(b *testing.B) {
	const line = "返品された商品の到着後、14日以内に元のカードへ返金します（送料を除く）。"
	benchmarkCreate(b, strings.Repeat(line, 64<<10/len(line)))
}

func benchmarkCreate(b *testing.B, text string) {
	via, req := echoCard(text)
	run := func(name string, create func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := create(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	client := newClient(b, via)
	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(baseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
	noError(b, err)
	plain, above := &http.Client{Transport: via}, &http.Client{Transport: transport}

	run("sursa", func() error { return errOf(client.Cards.CreateText(context.Background(), req)) })
	run("net-http", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		return createByHand(ctx, plain, req)
	})
	run("transport", func() error { return createByHand(context.Background(), above, req) })
}

// createByHand is the call as one would write it with a key and no retries.
func createByHand(ctx context.Context, client *http.Client, card sursa.CreateTextCardRequest) error {
	body, err := json.Marshal(card)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/v1/cards/text", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+apiKey)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", uuid.NewString())
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(new(sursa.Card))
}
