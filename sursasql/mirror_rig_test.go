package sursasql_test

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	lag    = 5 * time.Second
	moment = time.Second // enough for the mirror to notice a change, and to wait for more edits
)

// mirrorRig is a mirror, and a server with a tenant for each account. Its methods are about the account "acme".
type mirrorRig struct {
	*sursasql.Mirror
	t       *testing.T
	address string
	db      *sql.DB
	server  *sursatest.Server
	acme    *sursatest.Fake
	config  sursasql.MirrorConfig
	options []sursa.ClientOption

	mu        sync.Mutex
	keys      map[string]string // for the accounts that have left their first API key
	clients   map[string]*sursa.Client
	sends     []send
	intercept func(send) *http.Response
	log       bytes.Buffer
}

// send is a request as it left the client.
type send struct {
	at                     time.Time
	key, method, id, title string
}

// eachMirror runs a test in a bubble on each database.
func eachMirror(t *testing.T, test func(t *testing.T, r *mirrorRig)) {
	t.Helper()
	t.Parallel()
	testdb.Each(t, func(t *testing.T, address string) {
		inBubble(t, address, func(t *testing.T, address string) { test(t, newMirrorRig(t, address)) })
	})
}

// inBubble makes PostgreSQL follow the bubble's clock. It hides the database's own
// behind a function that returns NULL, for which the mirror takes the process's time.
// A wait for a lock would stop the bubble's clock for good, so it gets a limit.
func inBubble(t *testing.T, address string, test func(t *testing.T, address string)) {
	t.Helper()
	if onPostgres(address) {
		mustExec(t, testdb.Open(t, address), `CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT NULL::timestamptz'`)
		parsed, err := url.Parse(address)
		expect.NoError(t, err)
		settings := parsed.Query()
		settings.Set("search_path", settings.Get("search_path")+",pg_catalog")
		settings.Set("lock_timeout", "5s")
		parsed.RawQuery = settings.Encode()
		address = parsed.String()
	}
	synctest.Test(t, func(t *testing.T) { test(t, address) })
}

func newMirrorRig(t *testing.T, address string) *mirrorRig {
	t.Helper()
	r := &mirrorRig{t: t, address: address, server: sursatest.NewServer(t), keys: map[string]string{}, clients: map[string]*sursa.Client{}}
	r.acme = r.tenant("acme")
	r.options = []sursa.ClientOption{sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})} // so that each request is one try of the mirror's
	r.config = sursasql.MirrorConfig{ClientFor: r.clientFor, Lag: lag, Logger: slog.New(slog.NewTextHandler(r, nil))}
	w := r.newWorker()
	r.Mirror, r.db = w.mirror, w.db
	return r
}

func (r *mirrorRig) tenant(account string) *sursatest.Fake { return r.server.Tenant("sk_" + account) }

func (r *mirrorRig) clientFor(_ context.Context, account string) (client *sursa.Client, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := cmp.Or(r.keys[account], "sk_"+account)
	if r.clients[key] == nil {
		r.server.Tenant(key)
		r.clients[key], err = sursa.NewClient(append([]sursa.ClientOption{
			sursa.WithAPIKey(key), sursa.WithBaseURL(r.server.URL), sursa.WithHTTPClient(&http.Client{Transport: r}),
		}, r.options...)...)
	}
	return r.clients[key], err
}

func (r *mirrorRig) useKey(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys["acme"] = key
}

// rotateKey gives the account a new API key for the same cards, and revokes its first.
func (r *mirrorRig) rotateKey() {
	r.server.AddAPIKey("sk_acme", "sk_rotated")
	r.server.RevokeAPIKey("sk_acme")
	r.useKey("sk_rotated")
}

// byHand returns a client of the account's whose requests the rig does not see.
func (r *mirrorRig) byHand() *sursa.CardService {
	r.server.AddAPIKey("sk_acme", "sk_by_hand")
	return r.server.Client(sursa.WithAPIKey("sk_by_hand")).Cards
}

func (r *mirrorRig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *mirrorRig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// RoundTrip notes a request, and passes it on unless the test answers it. One that the test
// has kept waiting goes on even if its caller has given up, as that of a frozen process would.
func (r *mirrorRig) RoundTrip(req *http.Request) (*http.Response, error) {
	s := send{at: time.Now(), key: strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), method: req.Method, id: path.Base(req.URL.Path)}
	if req.Method == http.MethodPut {
		body, err := io.ReadAll(req.Body)
		var card sursa.UpsertCardRequest
		if err = errors.Join(err, req.Body.Close(), json.Unmarshal(body, &card)); err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		s.title, req.Body = card.Title, io.NopCloser(bytes.NewReader(body))
	}
	r.mu.Lock()
	r.sends = append(r.sends, s)
	intercept := r.intercept
	r.mu.Unlock()
	if intercept != nil {
		if resp := intercept(s); resp != nil {
			resp.Request = req
			return resp, nil
		}
		if time.Since(s.at) > 0 {
			req = req.WithContext(context.WithoutCancel(req.Context()))
		}
	}
	return r.server.HTTPClient().Transport.RoundTrip(req)
}

// answer has f see each request first. If f is nil or returns nil, the server answers.
func (r *mirrorRig) answer(f func(send) *http.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = f
}

// fail answers with an error to each request whose method and ID start with prefix, such as "PUT a".
func (r *mirrorRig) fail(prefix string, status int, code string) {
	r.answer(func(s send) *http.Response {
		if strings.HasPrefix(s.method+" "+s.id, prefix) {
			return failure(status, code)
		}
		return nil
	})
}

// failure is an error of the API's, or a gateway's page if it has no code.
func failure(status int, code string) *http.Response {
	if code != "" {
		return reply(status, map[string]any{"error": map[string]string{"code": code, "message": "no"}})
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"text/html"}}, Body: io.NopCloser(strings.NewReader("<html>no</html>"))}
}

func reply(status int, body any) *http.Response {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Request-Id", "req_test")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
	return w.Result()
}

// sent returns the requests so far whose method and ID start with prefix.
func (r *mirrorRig) sent(prefix string) []send {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.sends), func(s send) bool { return !strings.HasPrefix(s.method+" "+s.id, prefix) })
}

func (r *mirrorRig) expectSent(prefix string, want int) {
	r.t.Helper()
	expect.Equal(r.t, fmt.Sprintf("requests %q", prefix), len(r.sent(prefix)), want)
}

// worker is another process on the rig's database.
type worker struct {
	mirror *sursasql.Mirror
	db     *sql.DB
	stop   func()

	driver  driver.Driver
	address string
	isCut   atomic.Bool
}

var errCutOff = errors.New("the database is out of reach")

func (w *worker) Driver() driver.Driver { return w.driver }

func (w *worker) Connect(context.Context) (driver.Conn, error) {
	if w.isCut.Load() {
		return nil, errCutOff
	}
	return w.driver.Open(w.address)
}

func (r *mirrorRig) newWorker() *worker {
	r.t.Helper()
	name, w := "pgx", &worker{address: r.address}
	if !onPostgres(r.address) { // as sqlite.Open does, but with no wait for the disk
		name, w.address = "sqlite", r.address+"?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)"
	}
	plain, err := sql.Open(name, w.address)
	expect.NoError(r.t, err)
	w.driver = plain.Driver()
	expect.NoError(r.t, plain.Close())
	w.db = sql.OpenDB(w)
	w.db.SetMaxOpenConns(4)
	w.reconnect()
	r.t.Cleanup(func() { expect.NoError(r.t, w.db.Close()) })
	w.mirror, err = sursasql.NewMirror(r.t.Context(), w.db, r.config)
	expect.NoError(r.t, err)
	return w
}

// start runs a new worker until it is stopped or the test ends.
func (r *mirrorRig) start() *worker {
	r.t.Helper()
	w := r.newWorker()
	w.stop = r.run(w.mirror)
	return w
}

func (r *mirrorRig) run(m *sursasql.Mirror) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := m.Run(ctx); err != nil || ctx.Err() == nil {
			r.t.Errorf("Run returned %v, and its context's error is %v", err, ctx.Err())
		}
	})
	stop = func() { cancel(); wg.Wait() }
	r.t.Cleanup(stop)
	return stop
}

func (w *worker) cutOff() {
	synctest.Wait()
	w.isCut.Store(true)
	w.db.SetMaxIdleConns(0) // which closes those that are open
}

func (w *worker) reconnect() {
	w.isCut.Store(false)
	w.db.SetMaxIdleConns(4)
}

// kill ends a worker and lets it store nothing more.
func (w *worker) kill() {
	w.cutOff()
	w.stop()
}

func titled(title string) sursa.UpsertCardRequest {
	return sursa.UpsertCardRequest{Title: title, BodyMarkdown: "text"}
}

func (r *mirrorRig) put(title string, ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		expect.NoError(r.t, r.Put(r.t.Context(), nil, "acme", id, titled(title)))
	}
}

func (r *mirrorRig) remove(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		expect.NoError(r.t, r.Delete(r.t.Context(), nil, "acme", id))
	}
}

// synced starts a worker, and returns once it has written a card "v1" for each ID.
func (r *mirrorRig) synced(ids ...string) *worker {
	r.t.Helper()
	r.put("v1", ids...)
	w := r.start()
	r.settle(moment)
	return w
}

func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("%s%04d", prefix, i))
	}
	return ids
}

func (r *mirrorRig) begin() *sql.Tx {
	r.t.Helper()
	tx, err := r.db.BeginTx(r.t.Context(), nil)
	expect.NoError(r.t, err)
	return tx
}

// pass lets time go by, and the workers finish what they can do by then.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// within ends the test unless something comes true in the given time.
func (r *mirrorRig) within(d time.Duration, what string, isTrue func() bool) {
	r.t.Helper()
	synctest.Wait()
	for end := time.Now().Add(d); !isTrue(); pass(100 * time.Millisecond) {
		if !time.Now().Before(end) {
			r.t.Fatalf("not within %v: %s\nstatus: %+v\nrecords: %.1000s\nlog: %.2000s", d, what, r.status(), fmt.Sprint(r.records()), r.logged())
		}
	}
}

func (r *mirrorRig) settle(d time.Duration) {
	r.t.Helper()
	r.within(d, "nothing is pending", func() bool { return r.status().Pending == 0 })
}

func (r *mirrorRig) awaitSent(prefix string, n int, d time.Duration) []send {
	r.t.Helper()
	r.within(d, fmt.Sprintf("%d requests %q", n, prefix), func() bool { return len(r.sent(prefix)) >= n })
	return r.sent(prefix)
}

func (r *mirrorRig) status() sursasql.MirrorStatus {
	r.t.Helper()
	status, err := r.Status(r.t.Context(), "acme")
	expect.NoError(r.t, err)
	return status
}

func (r *mirrorRig) records() (records []sursasql.Record) {
	r.t.Helper()
	for record, err := range r.Records(r.t.Context(), "acme") {
		expect.NoError(r.t, err)
		records = append(records, record)
	}
	return records
}

// expectRecord checks a record's state, and the parts of its reason.
func (r *mirrorRig) expectRecord(id string, state sursasql.State, reason ...string) (record sursasql.Record) {
	r.t.Helper()
	records := r.records()
	if i := slices.IndexFunc(records, func(record sursasql.Record) bool { return record.ExternalID == id }); i >= 0 {
		record = records[i]
	}
	expect.Equal(r.t, "the state of "+id, record.State, state)
	for _, part := range reason {
		expect.Contains(r.t, record.Reason, part)
	}
	return record
}

// expectCards checks a tenant's cards, written as "a=v1 b=v2".
func expectCards(t *testing.T, tenant *sursatest.Fake, want string) {
	t.Helper()
	var cards []string
	for _, card := range tenant.Cards() {
		cards = append(cards, card.ExternalID+"="+card.Title)
	}
	slices.Sort(cards)
	expect.Equal(t, "cards", strings.Join(cards, " "), want)
}

// stored returns every value in every table, as text.
func (r *mirrorRig) stored() string {
	r.t.Helper()
	list := `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if onPostgres(r.address) {
		list = `SELECT tablename::TEXT FROM pg_tables WHERE schemaname = current_schema()`
	}
	var values []string
	for _, table := range r.query(list) {
		values = append(values, r.query(`SELECT * FROM `+table)...)
	}
	return strings.Join(values, " ")
}

func (r *mirrorRig) query(statement string) (values []string) {
	r.t.Helper()
	rows, err := r.db.QueryContext(r.t.Context(), statement)
	expect.NoError(r.t, err)
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	expect.NoError(r.t, err)
	row, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range row {
		into[i] = &row[i]
	}
	for rows.Next() {
		expect.NoError(r.t, rows.Scan(into...))
		for _, value := range row {
			values = append(values, value.String)
		}
	}
	expect.NoError(r.t, rows.Err())
	return values
}
