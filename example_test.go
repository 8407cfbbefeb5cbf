package sursa_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursatest"
)

// exampleClient returns a client of a fake server on loopback, with short waits.
func exampleClient() (client *sursa.Client, fake *sursatest.Fake, stop func()) {
	fake = sursatest.New()
	server := httptest.NewServer(fake)
	client, err := sursa.NewClient(
		sursa.WithAPIKey("any-key-will-do"),
		sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Millisecond}),
	)
	check(err)
	return client, fake, server.Close
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func ExampleCardService_CreateText() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{AfterApply: true}) // the card is saved, and the reply lost

	var resp sursa.Response
	card, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{
		Title:        "Refund policy",
		BodyMarkdown: "Refunds take 14 days.",
	}, sursa.WithResponseInto(&resp))
	check(err)
	fmt.Println(card.Title)
	fmt.Println("attempts:", resp.Attempts, "replayed:", resp.Replayed, "cards:", len(fake.Cards()))
	// Output:
	// Refund policy
	// attempts: 2 replayed: true cards: 1
}

func ExampleCardService_UpsertByExternalID() {
	client, fake, stop := exampleClient()
	defer stop()

	for _, text := range []string{"14 days.", "30 days."} {
		_, err := client.Cards.UpsertByExternalID(context.Background(), "policies/refunds.md",
			sursa.UpsertCardRequest{Title: "Refund policy", BodyMarkdown: text})
		check(err)
	}
	fmt.Println(len(fake.Cards()), fake.Cards()[0].BodyMarkdown)
	// Output: 1 30 days.
}

func ExampleDeriveIdempotencyKey() {
	client, fake, stop := exampleClient()
	defer stop()
	ctx, ticketID, req := context.Background(), "1042", sursa.CreateTextCardRequest{Title: "Ticket 1042"}

	for range 2 { // the job runs, loses its memory, and runs again
		key := sursa.DeriveIdempotencyKey("card-from-ticket", ticketID)
		card, err := client.Cards.CreateText(ctx, req, sursa.WithIdempotencyKey(key))
		check(err)
		fmt.Println(card.ID, len(fake.Cards()))
	}
	// Output:
	// card_000000001 1
	// card_000000001 1
}

func ExampleOutcomeOf() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Status: 400})
	fake.Inject(sursatest.Fault{AfterApply: true, Status: 502, Times: 5})

	for range 3 {
		_, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refund policy"})
		fmt.Println(sursa.OutcomeOf(err))
	}
	// Output:
	// not applied
	// unknown
	// applied
}

func ExampleWithReceipt() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{AfterApply: true, Status: 502, Times: 5})
	ctx, req := context.Background(), sursa.CreateTextCardRequest{Title: "Refund policy"}

	_, err := client.Cards.CreateText(ctx, req)
	if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Retryable {
		_, err = client.Cards.CreateText(ctx, req, sursa.WithReceipt(e.Receipt))
	}
	fmt.Println(err, len(fake.Cards()))
	// Output: <nil> 1
}

func ExampleAPIError() {
	client, _, stop := exampleClient()
	defer stop()

	_, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{})
	fmt.Println(errors.Is(err, sursa.ErrUnprocessable), errors.Is(err, sursa.CodeValidationFailed))
	if e, ok := errors.AsType[*sursa.APIError](err); ok {
		for _, field := range e.Fields {
			fmt.Println(field.Path, field.Type)
		}
	}
	// Output:
	// true true
	// body.title string_too_short
}

func ExampleClient_Do() {
	client, _, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	var out struct{ ID string }
	err := client.Do(ctx, "POST", "/v1/cards/text", map[string]string{"title": "Refund policy"}, &out)
	check(err)
	fmt.Println(out.ID)
	// Output: card_000000001
}

func ExampleWithAttemptHook() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Status: 503})

	_, err := client.Cards.Get(context.Background(), "missing", sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
		fmt.Println(a.Operation, a.Number, a.StatusCode, a.WillRetry)
	}))
	fmt.Println(errors.Is(err, sursa.ErrNotFound))
	// Output:
	// Cards.Get 1 503 true
	// Cards.Get 2 404 false
	// true
}

func ExampleTrack() {
	fake := sursatest.New()
	server := httptest.NewServer(fake)
	defer server.Close()
	fake.Inject(sursatest.Fault{AfterApply: true, Status: 502, Times: -1})

	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(server.URL),
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Millisecond}))
	check(err)
	client := &http.Client{Transport: transport} // give this to any SDK

	err = sursa.Track(context.Background(), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, "POST", server.URL+"/v1/cards/text", strings.NewReader(`{"title":"Refund policy"}`))
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer any-key-will-do")
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	})
	fmt.Println(sursa.OutcomeOf(err), len(fake.Requests()), len(fake.Cards()))
	// Output: unknown 5 1
}

func ExampleCardService_All() {
	client, _, stop := exampleClient()
	defer stop()
	ctx := context.Background()
	for _, title := range []string{"Refunds", "Shipping", "Returns"} {
		_, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title})
		check(err)
	}

	for card, err := range client.Cards.All(ctx, sursa.ListCardsParams{Limit: 2}) {
		check(err)
		fmt.Println(card.Title)
	}
	// Output:
	// Refunds
	// Shipping
	// Returns
}

func ExampleWebhookService_Create() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{AfterApply: true}) // the one reply with the secret is lost

	webhook, err := client.Webhooks.Create(context.Background(), sursa.CreateWebhookRequest{
		URL:    "https://example.com/hooks/sursa",
		Events: []string{"card.created"},
	})
	check(err)
	fmt.Println(webhook.Secret != "", len(fake.Webhooks()))
	// Output: true 1
}

func ExampleChatService_Stream() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{CutAfterEvents: 3})

	for event, err := range client.Chat.Stream(context.Background(), sursa.ChatRequest{Question: "How long do refunds take?"}) {
		check(err)
		fmt.Print(event.Text)
	}
	// Output: You asked: How long do refunds take?
}

func ExampleChatService_Ask() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.SetChat(func(sursa.ChatRequest) sursa.ChatAnswer {
		return sursa.ChatAnswer{Text: "14 days.", Sources: []sursa.ChatSource{{Title: "Refund policy"}}}
	})

	answer, err := client.Chat.Ask(context.Background(), sursa.ChatRequest{Question: "How long do refunds take?"})
	check(err)
	fmt.Println(answer.Text, answer.Sources[0].Title)
	// Output: 14 days. Refund policy
}

func ExampleSearchService_Query() {
	client, _, stop := exampleClient()
	defer stop()
	ctx := context.Background()
	for _, title := range []string{"Refund policy", "Shipping times"} {
		_, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title})
		check(err)
	}

	results, err := client.Search.Query(ctx, sursa.SearchRequest{Query: "refund"})
	check(err)
	for _, hit := range results.Items {
		fmt.Println(hit.Title)
	}
	// Output: Refund policy
}

func ExampleCatalogService_Resolve() {
	client, _, stop := exampleClient()
	defer stop()

	// Both shapes are your own. The fake echoes the request.
	var out struct{ SKU string }
	check(client.Catalog.Resolve(context.Background(), map[string]string{"sku": "A-17"}, &out))
	fmt.Println(out.SKU)
	// Output: A-17
}

func ExampleSourceService_PutDocument() {
	client, _, stop := exampleClient()
	defer stop()

	for _, text := range []string{"14 days.", "14 days.", "30 days."} {
		result, err := client.Sources.PutDocument(context.Background(), "handbook", "refunds.md",
			sursa.PutDocumentRequest{Title: "Refund policy", BodyMarkdown: text})
		check(err)
		fmt.Println(result.Status)
	}
	// Output:
	// created
	// unchanged
	// updated
}

func ExampleWithExtraFields() {
	client, fake, stop := exampleClient()
	defer stop()
	ctx, req := context.Background(), sursa.CreateTextCardRequest{Title: "Refunds"}

	_, err := client.Cards.CreateText(ctx, req, sursa.WithExtraFields(map[string]any{"tags": []string{"billing"}}))
	check(err)
	fmt.Printf("%s", fake.Requests()[0].Body)
	// Output: {"body_markdown":"","tags":["billing"],"title":"Refunds"}
}

func ExampleUpload() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Handle("POST /v1/uploads", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, header, err := r.FormFile("file")
		check(err)
		fmt.Println("stored", header.Filename)
	}))
	fake.Inject(sursatest.Fault{AfterApply: true}) // the first reply is lost
	ctx := context.Background()

	file, err := os.Open("LICENSE")
	check(err)
	defer func() { check(file.Close()) }()
	info, err := file.Stat()
	check(err)
	upload := sursa.Upload{Content: file, Size: info.Size(), ContentType: "text/plain", Field: "file", FileName: "LICENSE"}
	err = client.Do(ctx, "POST", "/v1/uploads", upload, nil, sursa.WithOperation("Uploads.Create"))
	fmt.Println(err, len(fake.Requests()))
	// Output:
	// stored LICENSE
	// <nil> 2
}

func ExampleClient_With() {
	client, fake, stop := exampleClient()
	defer stop()

	tenant, err := client.With(sursa.WithAPIKey("the-tenant's-key"), sursa.WithCallTimeout(2*time.Second))
	check(err)
	_, err = tenant.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refund policy"})
	fmt.Println(err, fake.Requests()[0].Header.Get("Authorization"))
	// Output: <nil> Bearer the-tenant's-key
}

// withToken is a transport that goes below the SDK, and adds a token to each attempt.
type withToken struct {
	token func() (string, error)
	next  http.RoundTripper
}

func (w withToken) RoundTrip(req *http.Request) (*http.Response, error) {
	token, err := w.token()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", sursa.ErrNotSent, err), req.Body.Close())
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return w.next.RoundTrip(req)
}

func ExampleErrNotSent() {
	client, _, stop := exampleClient()
	defer stop()
	revoked := func() (string, error) { return "", errors.New("invalid_grant") }
	client, err := client.With(sursa.WithHTTPClient(&http.Client{Transport: withToken{revoked, sursa.NewPooledTransport()}}))
	check(err)

	_, err = client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refunds"})
	fmt.Println(err)
	// Output: sursa: Cards.CreateText: the request was not sent: invalid_grant; 1 attempt, outcome not applied
}

func ExampleRawBody() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Handle("POST /v1/forms", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.FormValue("title")) }))

	values := url.Values{"title": {"Refunds & returns"}}
	form := sursa.RawBody{ContentType: "application/x-www-form-urlencoded", Data: []byte(values.Encode())}
	check(client.Do(context.Background(), "POST", "/v1/forms", form, nil))
	// Output: Refunds & returns
}

func ExampleKeyFrom() {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(os.Stdout, r.Body) }))
	defer server.Close()

	type payment struct {
		Key   string `json:"idempotency_key"`
		Cents int    `json:"cents"`
	}
	p := protocols.NoKeys(server.URL)
	p.Describe = func(_ *http.Request, body []byte) sursa.Route {
		var sent payment
		_ = json.Unmarshal(body, &sent) // a request with no key gets the zero Route
		return sursa.Route{Key: sent.Key}
	}
	transport, err := sursa.NewTransport(p)
	check(err)
	client := &http.Client{Transport: transport}

	err = sursa.Track(context.Background(), func(ctx context.Context) error {
		body, _ := json.Marshal(payment{Key: sursa.KeyFrom(ctx), Cents: 1250})
		req, err := http.NewRequestWithContext(ctx, "POST", server.URL+"/payments", bytes.NewReader(body))
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}, sursa.WithIdempotencyKey("invoice-1042"))
	fmt.Println(":", sursa.OutcomeOf(err))
	// Output: {"idempotency_key":"invoice-1042","cents":1250}: applied
}

func ExampleWithReceiptHook() {
	client, fake, stop := exampleClient()
	defer stop()
	var stored sursa.Receipt // a real program keeps it in its database
	save := func(_ context.Context, r sursa.Receipt) error {
		stored = r
		return nil
	}

	for range 2 { // as if the first run had crashed before it could note its success
		_, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Refunds"},
			sursa.WithReceipt(stored), sursa.WithReceiptHook(save))
		check(err)
	}
	fmt.Println("cards:", len(fake.Cards()))
	// Output: cards: 1
}

func ExampleSettle() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Path: "/v1/cards/text", AfterApply: true, Status: 502, Times: -1})
	ctx := context.Background()

	_, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "Refunds", BodyMarkdown: "ticket-1042"})
	fmt.Println(sursa.OutcomeOf(err))
	err = sursa.Settle(ctx, err, sursa.Lookup{Lag: time.Minute, Find: func(ctx context.Context) (bool, error) {
		results, err := client.Search.Query(ctx, sursa.SearchRequest{Query: "ticket-1042"})
		return err == nil && len(results.Items) > 0, err
	}})
	fmt.Println(sursa.OutcomeOf(err))
	// Output:
	// unknown
	// applied
}

func ExampleJournal_Once() {
	client, fake, stop := exampleClient()
	defer stop()
	journal := sursatest.NewJournal() // a real program uses sursasql.NewJournal

	for range 2 {
		card, err := client.Cards.CreateText(context.Background(), sursa.CreateTextCardRequest{Title: "Ticket 42"},
			journal.Once("acme", "ticket-42"))
		check(err)
		fmt.Println(card.ID, "requests:", len(fake.Requests()))
		fake.Advance(30 * time.Hour) // the server forgets its idempotency keys
	}
	// Output:
	// card_000000001 requests: 1
	// card_000000001 requests: 1
}

func ExampleJournal_Once_track() {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("the shop runs", r.URL.Path)
		w.WriteHeader(http.StatusCreated)
	}))
	defer shop.Close()
	transport, err := sursa.NewTransport(protocols.NoKeys(shop.URL))
	check(err)
	post := func(path string) func(context.Context) error { // stands for a call of any SDK
		return func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, "POST", shop.URL+path, strings.NewReader(`{"order":17}`))
			resp, err := (&http.Client{Transport: transport}).Do(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}
	}
	journal, charge, ship := sursatest.NewJournal(), post("/charges"), post("/shipments")

	job := func(ctx context.Context) error {
		if err := sursa.Track(ctx, charge, journal.Once("acme", "order-17/charge")); err != nil {
			return err
		}
		return sursa.Track(ctx, ship, journal.Once("acme", "order-17/ship"))
	}
	for range 2 {
		fmt.Println(sursa.OutcomeOf(job(context.Background())))
	}
	// Output:
	// the shop runs /charges
	// the shop runs /shipments
	// applied
	// applied
}

func ExampleJournal_Unknown() {
	client, fake, stop := exampleClient()
	defer stop()
	fake.Inject(sursatest.Fault{Gateway: true, Status: 502, Times: 5}) // nothing is saved, but nothing says so
	ctx, journal, req := context.Background(), sursatest.NewJournal(), sursa.CreateTextCardRequest{Title: "Ticket 42"}
	_, err := client.Cards.CreateText(ctx, req, journal.Once("acme", "ticket-42"))
	fmt.Println(sursa.OutcomeOf(err))

	for entry, err := range journal.Unknown(ctx) {
		check(err)
		fmt.Println(entry.Account, entry.Name, entry.Operation)
		// Someone has looked, and there is no such card.
		check(journal.Resolve(ctx, entry.Account, entry.Name, sursa.OutcomeNotApplied))
	}
	_, err = client.Cards.CreateText(ctx, req, journal.Once("acme", "ticket-42"))
	fmt.Println(sursa.OutcomeOf(err), "cards:", len(fake.Cards()))
	// Output:
	// unknown
	// acme ticket-42 Cards.CreateText
	// applied cards: 1
}
