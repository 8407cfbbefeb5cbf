//go:build unix

package crash_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

// kind is one of a job's three writes, and the path that it is sent to.
type kind string

const (
	keyed      kind = "keyed"
	findable   kind = "findable"   // it has no key
	unfindable kind = "unfindable" // nor has this
)

func kinds() []kind { return []kind{keyed, findable, unfindable} }

// point is a place in a write at which a job can be stopped.
type point string

const (
	beforeCall   point = "before the call"
	beforeSend   point = "before the send"
	afterRefusal point = "between a 429 and the retry"
	atServer     point = "while the server works"
	atReply      point = "before the reply is stored"
	inTrack      point = "before the function of Track returns"
	inLookup     point = "after a look-up that found nothing"
	afterCall    point = "after the call"
)

type job struct {
	ID    string
	Track bool  // it uses a Transport, and not Do
	In    kind  // the write in which it stops
	At    point // empty if it does not
}

func (j job) name(k kind) string { return j.ID + "/" + string(k) }

// plan is what a worker reads from its input. The end of the input lets its stopped jobs go on.
type plan struct {
	Database, Server string
	Jobs             []job
	Stops            bool
}

// report is a line of a worker's output. One with no Name says that a job has stopped.
type report struct {
	Name    string
	Outcome sursa.Outcome
	ID      int  // from the reply, if there was one
	Retried bool // a call sent it more than once
	Error   string
}

// object is the body of a write, and of its reply.
type object struct {
	Name string `json:"name"`
	ID   int    `json:"id,omitempty"`
}

const (
	workerVariable = "SURSA_CRASH_WORKER"
	lag            = 500 * time.Millisecond
)

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) == "" {
		m.Run()
	} else if err := work(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

type worker struct {
	plan
	journal *sursa.Journal
	client  *sursa.Client
	tracked *http.Client
	resumed func() // waits for the end of the input

	mu  sync.Mutex
	out *json.Encoder
}

// work is the whole of a worker process.
func work(ctx context.Context) error {
	w := &worker{out: json.NewEncoder(os.Stdout), resumed: sync.OnceFunc(func() { _, _ = io.Copy(io.Discard, os.Stdin) })}
	if err := json.NewDecoder(os.Stdin).Decode(&w.plan); err != nil {
		return err
	}
	db, err := testdb.Connect(w.Database)
	if err != nil {
		return err
	}
	if w.journal, err = sursasql.NewJournal(ctx, db); err != nil {
		return err
	}
	protocol := sursa.Protocol{BaseURL: w.Server, KeyLifetime: time.Hour, Keyed: func(_, path string) bool { return path == "/"+string(keyed) }}
	opts := []sursa.ClientOption{
		sursa.WithoutPacing(), sursa.WithAttemptTimeout(time.Minute), // which outlasts a freeze
		sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 10 * time.Millisecond}),
	}
	transport, err := sursa.NewTransport(protocol, opts...)
	if err != nil {
		return err
	}
	w.tracked = &http.Client{Transport: transport}
	if w.client, err = sursa.NewClient(append(opts, sursa.WithProtocol(protocol), sursa.WithAPIKey("unused"))...); err != nil {
		return err
	}
	var jobs sync.WaitGroup
	for _, j := range w.Jobs {
		jobs.Go(func() { w.run(ctx, j) })
	}
	jobs.Wait()
	return db.Close()
}

func (w *worker) say(r report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(r) // the test notices a missing line
}

// run makes a job's writes from the top. It goes on after one that is unknown.
func (w *worker) run(ctx context.Context, j job) {
	for _, k := range kinds() {
		stop := sync.OnceFunc(func() {
			w.say(report{})
			w.resumed()
		})
		pass := func(p point) {
			if w.Stops && j.In == k && j.At == p {
				stop()
			}
		}
		pass(beforeCall)
		r := report{Name: j.name(k)}
		err := w.settled(ctx, j, k, pass, &r)
		pass(afterCall)
		r.Outcome, r.Error = sursa.OutcomeOf(err), fmt.Sprint(err)
		w.say(r)
	}
}

// settled makes a write, and makes it again if a look-up shows that it did not happen.
func (w *worker) settled(ctx context.Context, j job, k kind, pass func(point), r *report) (err error) {
	lookup := sursa.Lookup{Lag: lag, Find: func(ctx context.Context) (found bool, err error) {
		err = w.client.Do(ctx, http.MethodPost, "/find", object{Name: j.name(k)}, &found, sursa.WithReadOnly())
		return found, err
	}}
	if j.At == inLookup && w.Stops { // the answer goes stale in the last look-up, whose word is final
		find := lookup.Find
		lookup.Lag, lookup.Find = time.Nanosecond, func(ctx context.Context) (bool, error) {
			defer pass(inLookup)
			return find(ctx)
		}
	}
	for range 3 {
		if err = w.write(ctx, j, k, pass, r); k == findable {
			err = sursa.Settle(ctx, err, lookup)
		}
		if sursa.OutcomeOf(err) != sursa.OutcomeNotApplied {
			break
		}
	}
	return err
}

func (w *worker) write(ctx context.Context, j job, k kind, pass func(point), r *report) (err error) {
	var sends atomic.Int32
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) {
			sends.Add(1)
			pass(beforeSend)
		},
		GotFirstResponseByte: func() { pass(atReply) },
	})
	opts := []sursa.CallOption{w.journal.Once("acme", j.name(k)), sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
		if a.StatusCode == http.StatusTooManyRequests {
			pass(afterRefusal)
		}
	})}
	path, in, out := "/"+string(k), object{Name: j.name(k)}, object{}
	if j.Track {
		err = sursa.Track(ctx, func(ctx context.Context) error {
			defer pass(inTrack)
			return w.post(ctx, path, in, &out)
		}, opts...)
	} else {
		err = w.client.Do(ctx, http.MethodPost, path, in, &out, opts...)
	}
	r.ID, r.Retried = out.ID, r.Retried || sends.Load() > 1
	return err
}

// post stands for another vendor's client.
func (w *worker) post(ctx context.Context, path string, in object, out *object) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.Server+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := w.tracked.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(out)
}
