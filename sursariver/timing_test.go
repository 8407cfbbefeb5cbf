package sursariver_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
)

// realQueue has the worker as it is, and River's default timings.
func (d driven[TTx]) realQueue(t testing.TB, s settings) queue {
	config := &river.Config{Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}}, Logger: slog.New(slog.DiscardHandler)}
	river.AddWorker(config.Workers, new(sursariver.Worker[TTx](s)))
	q := must(river.NewClient(d.driver, config))(t)
	is(t, q.Start(t.Context()), nil)
	t.Cleanup(func() { is(t, q.StopAndCancel(context.Background()), nil) })
	return q
}

// lateAPI holds its first request until the client gives up, and saves it some time after that.
type lateAPI struct {
	lateBy    time.Duration
	holding   chan struct{}
	isFirst   sync.Once
	mu        sync.Mutex
	saved     []string
	abandoned time.Time
}

func (a *lateAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	isLate := false
	if a.isFirst.Do(func() { isLate = true }); isLate {
		close(a.holding)
		<-r.Context().Done()
		time.Sleep(a.lateBy) // River's tables are on a real clock
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.saved = append(a.saved, string(body)); isLate {
		a.abandoned = time.Now().Add(-a.lateBy)
	}
	_, _ = io.WriteString(w, `{"id":"card_1"}`)
}

func TestNewerWriteLandsLastWithRiversDefaultTimings(t *testing.T) {
	long(t, "waits out Lag, River's polls and its scheduler")
	t.Parallel()
	const lag = 6 * time.Second // River leaves a snooze of over 5 s to its scheduler
	type scene struct {
		*testing.T
		db      database
		q       queue
		worker  settings
		old     int64
		results chan sursariver.Result
	}
	cancel := func(s *scene) {
		must(s.q.JobCancel(s.Context(), s.old))(s)
		await(s, s.q, s.old, cancelled)
	}
	for name, abandon := range map[string]func(*scene){
		"its retry succeeds": func(s *scene) { is(s, (<-s.results).Err, nil) },
		"a shutdown": func(s *scene) {
			is(s, s.q.StopAndCancel(s.Context()), nil)
			s.q = s.db.realQueue(s, s.worker)
		},
		"JobCancel": cancel,
		"JobRetry": func(s *scene) {
			cancel(s)
			must(s.q.JobRetry(s.Context(), s.old))(s)
			<-s.results
		},
		"Redrive and JobDelete": func(s *scene) {
			cancel(s)
			must(s.db.redrive(s, s.old))(s)
			must(s.q.JobDelete(s.Context(), s.old))(s)
		},
	} {
		for _, kind := range []string{"SQLite", "PostgreSQL", "PostgreSQL by database-sql"} {
			t.Run(name+" on "+kind, func(t *testing.T) {
				t.Parallel()
				address := newAddress(t, kind)
				s := &scene{T: t, db: open(t, address), results: make(chan sursariver.Result, 10)}
				if strings.HasSuffix(kind, "sql") {
					s.db = wrap(riverdatabasesql.New(stdlib.OpenDBFromPool(openPool(t, address))))
				}
				s.db.migrate(t)
				api := &lateAPI{lateBy: lag - time.Second, holding: make(chan struct{})}
				server := httptest.NewServer(api)
				defer server.Close()
				s.worker = settings{
					Client:   must(sursa.NewClient(sursa.WithAPIKey("key"), sursa.WithBaseURL(server.URL), sursa.WithAttemptTimeout(4*time.Second)))(t),
					OnResult: func(_ context.Context, r sursariver.Result) error { s.results <- r; return nil },
					Lag:      lag,
				}
				s.q = s.db.realQueue(t, s.worker)
				add := func(title string) int64 {
					return must(s.q.Insert(t.Context(), must(sursariver.UpsertCard(title, "7", sursa.UpsertCardRequest{Title: title}))(t), nil))(t).Job.ID
				}
				s.old = add("old")
				<-api.holding
				abandon(s)
				ended := await(t, s.q, add("new"), completed).FinalizedAt

				server.Close() // which waits for the late request
				expect.Contains(t, api.saved[len(api.saved)-1], "new")
				expect.Between(t, "time from the abandoned send to the end of the next job", ended.Sub(api.abandoned), api.lateBy, lag+30*time.Second)
			})
		}
	}
}
