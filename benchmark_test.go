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

// echoCard is a transport with no network, which answers with a card of 200 bytes of text.
func echoCard() (http.RoundTripper, sursa.CreateTextCardRequest) {
	req := sursa.CreateTextCardRequest{Title: "Refund policy", BodyMarkdown: strings.Repeat("x", 200)}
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
	via, req := echoCard()
	client := newClient(t, via)
	allocs := testing.AllocsPerRun(200, func() { noError(t, errOf(client.Cards.CreateText(context.Background(), req))) })
	if allocs > 50 {
		t.Errorf("%v allocations, want at most 50", allocs)
	}
}

func BenchmarkCreateText(b *testing.B) {
	via, req := echoCard()
	b.Run("sursa", func(b *testing.B) {
		client := newClient(b, via)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := client.Cards.CreateText(context.Background(), req); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("net-http", func(b *testing.B) {
		client := &http.Client{Transport: via}
		b.ReportAllocs()
		for b.Loop() {
			if err := createByHand(client, req); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// createByHand is the call as one would write it with a key, a timeout and no retries.
func createByHand(client *http.Client, card sursa.CreateTextCardRequest) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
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
