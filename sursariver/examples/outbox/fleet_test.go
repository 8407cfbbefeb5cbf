//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// sleeper names the worker that is frozen. It runs one job of each account at a time, so
// that it can be stopped while it awaits replies. A request that was already on its way
// could land late, which no client can prevent.
const sleeper = "sleeper"

// TestWorkerProcess is the worker that the soak test starts, kills and freezes.
func TestWorkerProcess(t *testing.T) {
	name := os.Getenv("WORKER_NAME")
	if name == "" {
		t.Skip("runs only as a child process")
	}
	client, err := sursa.NewClient(sursa.WithAPIKey("none"), sursa.WithBaseURL(os.Getenv("WORKER_API")), sursa.WithHeader("X-Worker", name),
		sursa.WithoutPacing(), sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 5 * time.Millisecond}))
	check(t, err)
	s := newStore(t, place{os.Getenv("DATABASE_URL"), os.Getenv("WORKER_DATABASE")}, client, func(config *river.Config) {
		config.ID = name
		config.JobTimeout = 10 * time.Second
		config.RescueStuckJobsAfter = 12 * time.Second
		if name == sleeper {
			for queue := range config.Queues {
				config.Queues[queue] = river.QueueConfig{MaxWorkers: 1}
			}
		}
	})
	check(t, s.queue.Start(t.Context()))
	_, _ = io.Copy(io.Discard, os.Stdin) // until the parent ends, however it does
}

// fleet runs worker processes, and is the unreliable gateway between them and the fake.
type fleet struct {
	t     *testing.T
	place place
	fake  *sursatest.Fake
	url   string
	reply chan struct{} // closed once the sleeper's first requests may be answered

	mu        sync.Mutex
	workers   map[string]*exec.Cmd
	killed    map[string]bool
	killsDue  int
	requests  int
	faults    map[string]int
	held      map[string]string // the bodies of the sleeper's first requests, by path
	afterThaw int               // the sleeper's later requests
}

func newFleet(t *testing.T, p place) *fleet {
	f := &fleet{
		t: t, place: p, fake: sursatest.New(), reply: make(chan struct{}),
		workers: map[string]*exec.Cmd{}, killed: map[string]bool{}, faults: map[string]int{}, held: map[string]string{},
	}
	server := httptest.NewServer(f)
	f.url = server.URL
	t.Cleanup(func() {
		for _, cmd := range f.workers {
			_ = cmd.Wait() // the end of the test's context has killed it
		}
		server.Close()
	})
	return f
}

func (f *fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fleet) start(name string) {
	cmd := exec.CommandContext(f.t.Context(), os.Args[0], "-test.run=^TestWorkerProcess$") //nolint:gosec // this very program
	cmd.Env = append(cmd.Environ(), "WORKER_NAME="+name, "WORKER_API="+f.url, "WORKER_DATABASE="+f.place.name,
		"DATABASE_URL="+f.place.url, "PGAPPNAME="+f.place.name+name)
	cmd.Stdout = os.Stderr
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	check(f.t, err)
	f.locked(func() {
		check(f.t, cmd.Start())
		f.workers[name] = cmd
	})
}

// freeze stops the sleeper at a moment when it holds no lock that others would wait for.
func (f *fleet) freeze(s *store) {
	await(f.t, "the sleeper is stopped outside a transaction", func() bool {
		tx, err := s.db.BeginTx(f.t.Context(), nil) // on SQLite, this takes the only write lock
		check(f.t, err)
		defer func() { _ = tx.Rollback() }()
		process := f.workers[sleeper].Process
		check(f.t, process.Signal(syscall.SIGSTOP))
		_, err = syscall.Wait4(process.Pid, nil, syscall.WUNTRACED, nil)
		check(f.t, err)
		var transactions int
		if f.place.url != "" {
			check(f.t, tx.QueryRowContext(f.t.Context(), `SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND state <> 'idle'`,
				f.place.name+sleeper).Scan(&transactions))
		}
		if transactions > 0 {
			f.thaw()
		}
		return transactions == 0
	})
	close(f.reply)
}

func (f *fleet) thaw() { check(f.t, f.workers[sleeper].Process.Signal(syscall.SIGCONT)) }

var faults = []string{"lost reply", "502 after the write", "503", "429", "gateway's page", "empty 200"}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	if f.holds(r, string(body)) {
		select {
		case <-f.reply:
		case <-f.t.Context().Done():
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}

	f.mu.Lock() // so that no request of a killed worker lands after its job is rescued
	defer f.mu.Unlock()
	switch f.nextFault(r) {
	case "":
		f.fake.ServeHTTP(w, r)
	case "dead sender":
		panic(http.ErrAbortHandler)
	case "lost reply", "SIGKILL":
		f.fake.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case "502 after the write":
		f.fake.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	case "503":
		w.WriteHeader(http.StatusServiceUnavailable)
	case "429":
		w.WriteHeader(http.StatusTooManyRequests)
	case "gateway's page":
		_, _ = io.WriteString(w, "<html>Please sign in</html>")
	case "empty 200":
		w.WriteHeader(http.StatusOK)
	}
}

// holds reports whether a request is one of the sleeper's first. It must never send those again.
func (f *fleet) holds(r *http.Request, body string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.Header.Get("X-Worker") != sleeper {
		return false
	}
	if len(f.held) < len(accounts) {
		f.held[r.URL.Path] = body
		return true
	}
	f.afterThaw++
	if old, ok := f.held[r.URL.Path]; ok && old == body {
		f.t.Errorf("the sleeper woke and sent %s again, though it had lost that job", r.URL.Path)
	}
	return false
}

// nextFault disturbs one request in seven, and kills the sender if that is due.
func (f *fleet) nextFault(r *http.Request) (fault string) {
	f.requests++
	switch name := r.Header.Get("X-Worker"); {
	case f.killed[name]:
		return "dead sender"
	case f.killsDue > 0 && name != sleeper:
		f.killsDue--
		f.killed[name] = true
		if err := f.workers[name].Process.Kill(); err != nil {
			f.t.Error(err)
		}
		fault = "SIGKILL"
	case f.requests%7 == 0:
		fault = faults[f.requests/7%len(faults)]
	}
	if r.Method != http.MethodPut && (fault == "gateway's page" || fault == "empty 200") {
		return "" // the reply to a delete has no content by which to tell these from a success
	}
	if fault != "" {
		f.faults[fault]++
	}
	return fault
}
