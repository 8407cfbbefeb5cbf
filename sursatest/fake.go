// Package sursatest is a fake Sursa API for your tests. It keeps state, and can
// inject faults. Use [NewServer] in tests and [New] in programs.
//
// It treats idempotency keys as Sursa's documentation describes. It saves 2xx
// and 4xx replies, forgets the key after a 5xx or a 429, and answers "in
// progress" and "mismatch". It keeps the idempotency keys of each API key
// apart, and forgets them after 24 hours. It accepts any API key, and all of
// them see the same objects unless you separate them with [Fake.Tenant].
//
// Where Sursa's documentation is silent, the fake makes the same guesses as the
// client. Error codes that Sursa does not document start with "fake.".
package sursatest

import (
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// Fake is the API as an [http.Handler]. It is safe for concurrent use, and keeps
// everything in memory, every request included.
type Fake struct {
	core *fake.Core

	// Guarded by the core's lock.
	cards     collection[sursa.Card]
	external  map[string]string // a card's ID by its external ID
	cardLimit int
	webhooks  collection[sursa.Webhook]
	documents map[[2]string]string // the content, by source and external ID
	chat      func(sursa.ChatRequest) sursa.ChatAnswer
	chats     int
	tenants   map[string]*Fake // by API key
}

// New returns an empty fake.
func New() *Fake {
	f := &Fake{
		cards: collection[sursa.Card]{noun: "card"}, external: map[string]string{}, cardLimit: -1,
		webhooks: collection[sursa.Webhook]{noun: "webhook"}, documents: map[[2]string]string{}, tenants: map[string]*Fake{},
	}
	f.core = fake.New(vendor(), []fake.Route{
		{Pattern: "POST /v1/cards/text", Key: fake.HeaderKey, Run: withBody(f.createCard)},
		{Pattern: "PUT /v1/cards-by-external-id/{external_id}", Run: withBody(f.upsertCard)},
		{Pattern: "GET /v1/cards/{id}", Run: f.cards.get},
		{Pattern: "PATCH /v1/cards/{id}", Key: fake.HeaderKey, Run: withBody(f.updateCard)},
		{Pattern: "DELETE /v1/cards/{id}", Run: f.deleteCard},
		{Pattern: "GET /v1/cards", Run: f.cards.list},
		{Pattern: "POST /v1/webhooks", Key: fake.HeaderKey, Run: withBody(f.createWebhook)},
		{Pattern: "GET /v1/webhooks/{id}", Run: f.webhooks.get},
		{Pattern: "PATCH /v1/webhooks/{id}", Key: fake.HeaderKey, Run: withBody(f.updateWebhook)},
		{Pattern: "DELETE /v1/webhooks/{id}", Run: f.webhooks.delete},
		{Pattern: "GET /v1/webhooks", Run: f.webhooks.list},
		{Pattern: "POST /v1/chat", Key: chatKey, Run: withBody(f.answer), Streams: true},
		{Pattern: "POST /v1/search", Run: withBody(f.search)},
		{Pattern: "POST /v1/catalog/resolve", Run: withBody(resolve)},
		{Pattern: "PUT /v1/sources/{source_id}/documents/{external_id}", Run: withBody(f.putDocument)},
		{Pattern: "/", Run: func(*fake.Call) fake.Reply { return notFound("route") }},
	})
	return f
}

// ServeHTTP implements [http.Handler]. It needs a real [http.Server] to drop a connection.
func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.core.ServeHTTP(w, r) }

// Handle serves a route of your own, such as one that you call with Do. The
// fake saves the replies to its POST and PATCH requests under their idempotency
// keys, so h does not run again for a retry. Faults and the rate limit apply to
// it too. The reply is buffered, so h cannot stream.
//
// The pattern has the syntax of [http.ServeMux]. Like ServeMux, Handle panics
// if the pattern is not valid or is already registered. Your routes take
// precedence over the fake's own.
func (f *Fake) Handle(pattern string, h http.Handler) {
	f.core.Handle(pattern, func(c *fake.Call) string {
		if c.Method == http.MethodPost || c.Method == http.MethodPatch {
			return fake.HeaderKey(c)
		}
		return ""
	}, h)
}

// Advance moves only the fake's clock forward, so that it forgets idempotency keys.
// The client still takes those keys to be live, so a resend by receipt repeats the
// write, where real time would give [sursa.ErrKeyExpired]. To test that, call [time.Sleep]
// inside [testing/synctest.Test], which moves both clocks.
func (f *Fake) Advance(d time.Duration) { f.core.Advance(d) }

// SetRateLimit admits that many requests in each second, and answers the rest
// with 429 and Retry-After: 1. Zero admits none, as a used-up quota does. A
// negative number, the default, is no limit.
func (f *Fake) SetRateLimit(perSecond int) { f.core.SetRateLimit(perSecond) }

// Request is one request that the fake received.
type Request struct {
	Method, Path   string // Path is escaped and has no query
	Query          string // escaped, without the "?"
	Header         http.Header
	Body           []byte
	IdempotencyKey string // empty on a route that saves nothing

	Status   int  // what the client was sent; 0 if the connection was dropped, or not yet answered
	Executed bool // the operation ran, whatever it answered
	Applied  bool // it ran and succeeded, even if a fault then lost or replaced its reply
	Replayed bool // the fake had a saved reply under its key, so nothing ran
}

// Requests returns every request so far, in the order of arrival.
func (f *Fake) Requests() []Request { return fake.Requests[Request](f.core) }
