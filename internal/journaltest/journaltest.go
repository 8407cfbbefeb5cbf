// Package journaltest checks the rules of sursa.Journal on any store, through the public API. Only tests import it.
// Every test runs on the clock of testing/synctest.
package journaltest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/sursatest"
)

// Open returns an empty store. It is called inside a bubble, whose clock the ages of the rows must follow.
type Open func(*testing.T) sursa.JournalStore

// Run runs the whole suite.
func Run(t *testing.T, open Open) {
	for name, topic := range map[string]func(suite){
		"Entries": entries, "Keys": keys, "Requests": requests, "Replies": replies, "Outcomes": outcomes,
		"Leases": leases, "Settle": settling, "Upkeep": upkeep,
	} {
		t.Run(name, func(t *testing.T) { topic(suite{t, open}) })
	}
}

const (
	unknown, notApplied, applied = sursa.OutcomeUnknown, sursa.OutcomeNotApplied, sursa.OutcomeApplied

	account = "acme"
	path    = "/v1/cards/text"
	lease   = 10 * time.Second
	slack   = 2 * time.Second // for a database whose own clock runs on during a test
)

type suite struct {
	t    *testing.T
	open Open
}

// way is how a write reaches the SDK.
type way string

const typed, byDo, tracked way = "typed", "Do", "Track"

// both runs a test by a typed method and by Track.
func (s suite) both(name string, test func(world)) { s.by(name, test, typed, tracked) }

func (s suite) by(name string, test func(world), ways ...way) {
	for _, way := range ways {
		testkit.Bubble(s.t, name+"/"+string(way), func(t *testing.T) {
			server := sursatest.NewServer(t)
			test(world{
				T: t, way: way, server: server, via: server.HTTPClient().Transport, store: s.open(t), ctx: t.Context(),
				protocol: sursa.DefaultProtocol(), apiKey: testkit.APIKey, name: "ticket", title: "Refunds",
			}.restarted())
		})
	}
}

// world is a process that makes one write. Its copies share a server and a store.
type world struct {
	*testing.T
	way     way
	server  *sursatest.Server
	via     http.RoundTripper
	store   sursa.JournalStore
	link    *link
	journal *sursa.Journal

	ctx                 context.Context
	protocol            sursa.Protocol
	apiKey, name, title string
}

func (w world) restarted() world {
	w.link = &link{JournalStore: w.store}
	w.journal = sursa.NewJournal(w.link)
	return w
}

func (w world) in(ctx context.Context) world { w.ctx = ctx; return w }
func (w world) named(name string) world      { w.name = name; return w }
func (w world) changed() world               { w.title += " changed"; return w }
func (w world) rotated() world               { w.apiKey += "rotated"; return w }
func (w world) unkeyed() world               { w.protocol = testkit.Unkeyed(); return w }
func (w world) same() world                  { return w }

func (w world) repeatable() world {
	w = w.unkeyed()
	w.protocol.Repeatable = func(string, string) bool { return true }
	return w
}

// scripted puts a script in the place of the server.
func (w world) scripted(steps ...http.HandlerFunc) (world, *testkit.Script) {
	script := testkit.NewScript(w.T, steps...)
	w.via = script.Transport
	return w, script
}

// around runs before and after, if they are not nil, on each side of every send.
func (w world) around(before, after func()) world {
	next := w.via
	w.via = testkit.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if before != nil {
			before()
		}
		if after != nil {
			defer after()
		}
		return next.RoundTrip(r)
	})
	return w
}

func (w world) once() sursa.CallOption { return w.journal.Once(account, w.name) }

func (w world) client() *sursa.Client {
	return testkit.NewClient(w.T, w.via, sursa.WithProtocol(w.protocol), sursa.WithAPIKey(w.apiKey))
}

// post is a vendor's client, above a Transport.
func (w world) post(ctx context.Context, path, body string, header ...string) ([]byte, error) {
	req := testkit.Request(ctx, http.MethodPost, testkit.BaseURL+path, body, header...)
	req.Header.Set("Authorization", "Bearer "+w.apiKey)
	resp, err := testkit.Above(w.T, w.protocol, w.via).Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = testkit.SDKError(resp.Status)
	}
	return reply, err
}

// step is the function that a Track runs to create the card.
func (w world) step(ctx context.Context) error { return testkit.ErrOf(w.postCard(ctx)) }

func (w world) postCard(ctx context.Context) (string, error) {
	var card sursa.Card
	reply, err := w.post(ctx, path, `{"title":"`+w.title+`","body_markdown":"the private text"}`, "Content-Type", "application/json")
	if err == nil {
		err = json.Unmarshal(reply, &card)
	}
	return card.ID, err
}

// create makes the write under its name, and returns the card's ID.
func (w world) create(opts ...sursa.CallOption) (id string, err error) {
	opts = append(opts, w.once())
	req, card := sursa.CreateTextCardRequest{Title: w.title, BodyMarkdown: "the private text"}, new(sursa.Card)
	switch w.way {
	case tracked:
		err = sursa.Track(w.ctx, func(ctx context.Context) (err error) { id, err = w.postCard(ctx); return err }, opts...)
		return id, err
	case byDo:
		err = w.client().Do(w.ctx, http.MethodPost, path, req, card, opts...)
	default:
		card, err = w.client().Cards.CreateText(w.ctx, req, opts...)
	}
	if err != nil {
		return "", err
	}
	return card.ID, nil
}

func (w world) try(opts ...sursa.CallOption) error { return testkit.ErrOf(w.create(opts...)) }

func (w world) succeeds(opts ...sursa.CallOption) string {
	w.Helper()
	id, err := w.create(opts...)
	expect.NoError(w, err)
	return id
}

// meets makes one attempt, which meets a fault.
func (w world) meets(fault sursatest.Fault) error {
	w.server.Inject(fault)
	return w.try(testkit.MaxAttempts(1))
}

// The server has made the write, has never seen it, and has turned it away.
func lostReply() sursatest.Fault   { return sursatest.Fault{AfterApply: true, Status: 502} }
func lostRequest() sursatest.Fault { return sursatest.Fault{Status: 503} }
func limited() sursatest.Fault     { return sursatest.Fault{Status: 429} }

// start makes the write in the background, and returns once that is blocked. The function waits for its end.
func (w world) start(opts ...sursa.CallOption) func() error {
	done := make(chan error, 1)
	go func() { done <- w.try(opts...) }()
	synctest.Wait()
	return func() error { return <-done }
}

// slow has every send leave only after a while.
func (w world) slow(d time.Duration) world { return w.around(func() { time.Sleep(d) }, nil) }

// frozen is a process that stops for 25 s just as it sends, and so cannot renew its lease.
func (w world) frozen() world {
	w = w.restarted()
	return w.around(func() { w.link.fail(down); time.Sleep(25 * time.Second); w.link.fail(nil) }, nil)
}

// crash leaves what a process does that is killed once the server has its write.
func (w world) crash() {
	w = w.restarted()
	_ = w.around(func() { w.link.fail(down) }, nil).try(testkit.MaxAttempts(1))
}

// ends checks a failed call.
func (w world) ends(err error, outcome sursa.Outcome, retryable bool, matches ...error) {
	w.Helper()
	if e := expect.As[*sursa.CallError](w, err); e.Outcome != outcome || e.Retryable != retryable {
		w.Errorf("got %v and retryable %v, want %v and %v: %v", e.Outcome, e.Retryable, outcome, retryable, err)
	}
	expect.Is(w, err, matches...)
	expect.Omits(w, err.Error(), "WithReceipt")
}

// served checks how many requests the server got, and how many cards it made.
func (w world) served(requests, cards int) {
	w.Helper()
	expect.Equal(w, "requests", len(w.server.Requests()), requests)
	expect.Equal(w, "cards", len(w.server.Cards()), cards)
}

func (w world) keyOf(request int) string { return w.server.Requests()[request].IdempotencyKey }

func (w world) listed() (entries []sursa.JournalEntry) {
	w.Helper()
	for entry, err := range sursa.NewJournal(w.store).Unknown(w.Context()) {
		expect.NoError(w, err)
		entries = append(entries, entry)
	}
	return entries
}

// lists checks the names that Unknown gives.
func (w world) lists(want ...string) {
	w.Helper()
	var names []string
	for _, entry := range w.listed() {
		names = append(names, entry.Name)
	}
	expect.Equal(w, "unknown", strings.Join(names, " "), strings.Join(want, " "))
}

func (w world) resolve(outcome sursa.Outcome) error {
	return w.journal.Resolve(w.ctx, account, w.name, outcome)
}

// stored returns the bytes of the name's row.
func (w world) stored() string {
	row, err := w.store.Load(w.Context(), account, w.name)
	expect.NoError(w, err)
	return string(row.Data)
}

// took checks how long f takes.
func (w world) took(want time.Duration, f func()) {
	w.Helper()
	start := time.Now()
	f()
	expect.Between(w, "the time taken", time.Since(start), want-slack, want+slack)
}

// link is one process's connection to a store.
type link struct {
	sursa.JournalStore
	fault atomic.Pointer[fault]
}

// A fault is asked before and after each use of the store, at the points "load", "swap", "swapped", "list" and "delete".
type fault func(ctx context.Context, point string) error

var errStore = errors.New("the disk is on fire")

func down(context.Context, string) error       { return errStore }
func hung(ctx context.Context, _ string) error { <-ctx.Done(); return ctx.Err() }

// failsAt fails the nth time that a point is reached.
func failsAt(point string, n int32) fault {
	var count atomic.Int32
	return func(_ context.Context, at string) error {
		if at == point && count.Add(1) == n {
			return errStore
		}
		return nil
	}
}

func (l *link) fail(f fault) { l.fault.Store(&f) }

func (l *link) at(ctx context.Context, point string) error {
	if f := l.fault.Load(); f != nil && *f != nil {
		return (*f)(ctx, point)
	}
	return nil
}

func (l *link) Load(ctx context.Context, account, name string) (sursa.JournalRow, error) {
	if err := l.at(ctx, "load"); err != nil {
		return sursa.JournalRow{}, err
	}
	return l.JournalStore.Load(ctx, account, name)
}

func (l *link) Swap(ctx context.Context, old int64, row sursa.JournalRow) (bool, error) {
	if err := l.at(ctx, "swap"); err != nil {
		return false, err
	}
	swapped, err := l.JournalStore.Swap(ctx, old, row)
	if lost := l.at(ctx, "swapped"); lost != nil {
		return false, lost
	}
	return swapped, err
}

func (l *link) ListOpen(ctx context.Context, after sursa.JournalRow, limit int) ([]sursa.JournalRow, error) {
	if err := l.at(ctx, "list"); err != nil {
		return nil, err
	}
	return l.JournalStore.ListOpen(ctx, after, limit)
}

func (l *link) DeleteClosed(ctx context.Context, before time.Time, limit int) (int, error) {
	if err := l.at(ctx, "delete"); err != nil {
		return 0, err
	}
	return l.JournalStore.DeleteClosed(ctx, before, limit)
}
