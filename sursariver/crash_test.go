package sursariver_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

const jobs = 1000

// TestWorkerProcess is the worker that the test below starts and kills. It prints each result.
func TestWorkerProcess(t *testing.T) {
	address := os.Getenv("WORKER_DATABASE")
	if address == "" {
		t.Skip("runs only as a child process")
	}
	client := must(sursa.NewClient(sursa.WithAPIKey("k"), sursa.WithBaseURL(os.Getenv("WORKER_API")),
		sursa.WithHeader("X-Pid", strconv.Itoa(os.Getpid())), sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 5 * time.Millisecond})))(t)
	config := river.Config{JobTimeout: 5 * time.Second, RescueStuckJobsAfter: 6 * time.Second}
	q := open(t, address).newQueue(t, config, client, func(_ context.Context, r sursariver.Result) error {
		var card sursa.Card
		_ = json.Unmarshal(r.Response.Body, &card)
		_, err := fmt.Printf("result %s = %s %v\n", r.Args.Ref, card.ID, r.Err)
		return err
	})
	is(t, q.Start(t.Context()), nil)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the parent ends, however it does
}

// fleet runs worker processes, and gathers what they report.
type fleet struct {
	t   *testing.T
	env []string

	mu      sync.Mutex
	running map[string]*os.Process
	results map[string]string
	exited  sync.WaitGroup
}

func (f *fleet) start() {
	cmd := exec.CommandContext(f.t.Context(), os.Args[0], "-test.run=^TestWorkerProcess$") //nolint:gosec // this very program
	cmd.Env, cmd.Stderr = append(cmd.Environ(), f.env...), os.Stderr
	must(cmd.StdinPipe())(f.t)
	out := must(cmd.StdoutPipe())(f.t)
	f.mu.Lock()
	defer f.mu.Unlock()
	is(f.t, cmd.Start(), nil)
	f.running[strconv.Itoa(cmd.Process.Pid)] = cmd.Process
	f.exited.Go(func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			ref, result, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "result "), " = ")
			f.mu.Lock()
			f.results[ref] = result
			f.mu.Unlock()
		}
		_ = cmd.Wait()
	})
}

// kill sends SIGKILL to one of the fleet's workers, unless it has had one.
func (f *fleet) kill(pid string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	process := f.running[pid]
	delete(f.running, pid)
	return process != nil && process.Kill() == nil
}

func TestKilledWorkersMakeEachCardOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for River's rescuer, which runs every 30 s")
	}
	onEachDatabase(t, func(t *testing.T, address string, db database) {
		var all []river.JobArgs
		for i := range jobs {
			all = append(all, card(t, strconv.Itoa(i)))
		}
		db.insertInTx(t, true, all...)

		f := &fleet{t: t, running: map[string]*os.Process{}, results: map[string]string{}}
		t.Cleanup(f.exited.Wait)
		fake, killed := sursatest.New(), make(chan struct{}, jobs)
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			n := requests.Add(1)
			if n%3 != 0 {
				fake.ServeHTTP(w, r)
				return
			}
			fake.ServeHTTP(httptest.NewRecorder(), r) // the write is made, and its reply lost
			if n%300 == 0 && n <= 1200 && f.kill(r.Header.Get("X-Pid")) {
				killed <- struct{}{}
			}
			panic(http.ErrAbortHandler)
		}))
		defer server.Close()
		f.env = []string{"WORKER_DATABASE=" + address, "WORKER_API=" + server.URL}
		f.start()
		if !strings.HasSuffix(address, ".db") {
			f.start()
			f.start()
		}

		kills, q, deadline := 0, db.newQueue(t, river.Config{}, nil, nil), time.After(5*time.Minute)
		var completed []*rivertype.JobRow
		for len(completed) < jobs {
			select {
			case <-killed:
				kills++
				f.start()
			case <-time.After(time.Second):
				completed = must(q.JobList(t.Context(), river.NewJobListParams().States(rivertype.JobStateCompleted).First(jobs)))(t).Jobs
			case <-deadline:
				t.Fatalf("only %d jobs completed", len(completed))
			}
		}

		rescued := 0
		for _, job := range completed {
			if len(job.Errors) > 0 && strings.Contains(job.Errors[0].Error, "rescued") {
				rescued++
			}
		}
		t.Logf("%d requests, %d workers killed, %d jobs rescued, %d cards", requests.Load(), kills, rescued, len(fake.Cards()))
		equal(t, "workers were killed in mid-send", kills >= 3 && rescued >= kills, true)
		equal(t, "cards", len(fake.Cards()), jobs)

		f.mu.Lock()
		running := maps.Clone(f.running)
		f.mu.Unlock()
		for pid := range running {
			f.kill(pid)
		}
		f.exited.Wait()
		for _, card := range fake.Cards() {
			equal(t, "result of job "+card.Title, f.results["ref "+card.Title], card.ID+" <nil>")
		}
	})
}
