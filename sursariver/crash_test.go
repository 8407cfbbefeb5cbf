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
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursariver"
	"github.com/sursa-go/sursa/sursatest"
)

const jobs = 1000

// TestWorkerProcess is the worker that other tests start and kill. It prints each result.
func TestWorkerProcess(t *testing.T) {
	address := os.Getenv("WORKER_DATABASE")
	if address == "" {
		t.Skip("runs only as a child process")
	}
	client := must(sursa.NewClient(sursa.WithAPIKey("k"), sursa.WithBaseURL(os.Getenv("WORKER_API")),
		sursa.WithHeader("X-Pid", strconv.Itoa(os.Getpid())), sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: 5 * time.Millisecond})))(t)
	config := river.Config{ID: strconv.Itoa(os.Getpid()), JobTimeout: 5 * time.Second, RescueStuckJobsAfter: 6 * time.Second}
	clientFor := func(_ context.Context, args sursariver.Args) (*sursa.Client, error) {
		return client.With(sursa.WithAPIKey("key-of-" + args.Account))
	}
	q := open(t, address).newQueue(t, config, settings{ClientFor: clientFor, OnResult: func(_ context.Context, r sursariver.Result) error {
		var card sursa.Card
		_ = json.Unmarshal(r.Response.Body, &card)
		_, err := fmt.Printf("result %s = %s %v\n", r.Args.Ref, card.ID, r.Err)
		return err
	}})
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

func (f *fleet) stop() {
	f.mu.Lock()
	running := maps.Clone(f.running)
	f.mu.Unlock()
	for pid := range running {
		f.kill(pid)
	}
	f.exited.Wait()
}

// keepRunning replaces each worker that is killed, until that many jobs are completed.
func (f *fleet) keepRunning(db database, killed <-chan struct{}, jobs int) (kills int, completed []*rivertype.JobRow) {
	q, deadline := db.newQueue(f.t, river.Config{}, settings{}), time.After(8*time.Minute)
	for len(completed) < jobs {
		select {
		case <-killed:
			kills++
			f.start()
		case <-time.After(time.Second):
			completed = must(q.JobList(f.t.Context(), river.NewJobListParams().States(rivertype.JobStateCompleted).First(jobs)))(f.t).Jobs
		case <-deadline:
			f.t.Fatalf("only %d jobs completed", len(completed))
		}
	}
	return kills, completed
}

func TestKilledWorkersMakeEachCardOnce(t *testing.T) {
	long(t, "waits for River's rescuer, which runs every 30 s")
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

		kills, completed := f.keepRunning(db, killed, jobs)

		rescued := 0
		for _, job := range completed {
			if len(job.Errors) > 0 && strings.Contains(job.Errors[0].Error, "rescued") {
				rescued++
			}
		}
		t.Logf("%d requests, %d workers killed, %d jobs rescued, %d cards", requests.Load(), kills, rescued, len(fake.Cards()))
		if kills < 3 || rescued < kills {
			t.Errorf("%d workers were killed and %d jobs rescued, want at least 3 kills and a rescue for each", kills, rescued)
		}
		expect.Equal(t, "cards", len(fake.Cards()), jobs)

		f.stop()
		for _, card := range fake.Cards() {
			expect.Equal(t, "result of job "+card.Title, f.results["ref "+card.Title], card.ID+" <nil>")
		}
	})
}

// Each of 100 sequences has ten creates and ten upserts of one card. A title is "account sequence step".
func TestFleetDeliversSequencesThroughABadDay(t *testing.T) {
	long(t, "waits for River's rescuer, which runs every 30 s")
	t.Parallel()
	const accounts, sequences, steps = 20, 100, 20
	address := newAddress(t, "PostgreSQL")
	db := open(t, address)
	db.migrate(t)
	var all []river.JobArgs
	for i := range sequences * steps {
		sequence, step := i%sequences, i/sequences
		title := fmt.Sprint(sequence%accounts, sequence, step)
		args := []sursariver.Args{card(t, title), upsert(t, strconv.Itoa(sequence), title)}[step%2]
		args.Account, args.Sequence = strconv.Itoa(sequence%accounts), strconv.Itoa(sequence/accounts)
		all = append(all, args)
	}
	db.insertInTx(t, true, all...)

	f := &fleet{t: t, running: map[string]*os.Process{}, results: map[string]string{}}
	t.Cleanup(f.exited.Wait)
	fake, killed := sursatest.New(), make(chan struct{}, 10)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := requests.Add(1); {
		case n > 1000 && n <= 1150:
			http.Error(w, "<html>No such route</html>", http.StatusNotFound)
		case n%5 != 0:
			fake.ServeHTTP(w, r)
		default:
			fake.ServeHTTP(httptest.NewRecorder(), r) // the write is made, and its reply lost
			if n%300 == 0 && n <= 900 && f.kill(r.Header.Get("X-Pid")) {
				killed <- struct{}{}
			}
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	f.env = []string{"WORKER_DATABASE=" + address, "WORKER_API=" + server.URL}
	for range 3 {
		f.start()
	}
	kills, _ := f.keepRunning(db, killed, len(all))
	f.stop()
	t.Logf("%d requests, %d workers killed", requests.Load(), kills)
	if kills < 2 {
		t.Errorf("%d workers were killed in mid-send, want at least 2", kills)
	}

	applied, lastStep := map[string]int{}, map[int]int{}
	for _, r := range fake.Requests() {
		var body struct{ Title string }
		var account, sequence, step int
		is(t, json.Unmarshal(r.Body, &body), nil)
		must(fmt.Sscan(body.Title, &account, &sequence, &step))(t)
		expect.Equal(t, "API key", r.Header.Get("Authorization"), fmt.Sprint("Bearer key-of-", account))
		if r.Replayed && !r.Applied {
			// A worker may be killed after its job has ended and before River has saved that.
			// The rescued job then fetches the saved reply, which changes nothing.
			continue
		}
		if step < lastStep[sequence] {
			t.Errorf("sequence %d sent step %d after step %d", sequence, step, lastStep[sequence])
		}
		if lastStep[sequence] = step; r.Applied {
			applied[body.Title]++
		}
		if r.Method == http.MethodPost && applied[body.Title] > 1 {
			t.Errorf("create %q was applied twice", body.Title)
		}
	}
	expect.Equal(t, "writes applied", len(applied), len(all))
	expect.Equal(t, "cards", len(fake.Cards()), sequences*(steps/2+1))
	for _, card := range fake.Cards() {
		if card.ExternalID != "" && !strings.HasSuffix(card.Title, fmt.Sprint(" ", steps-1)) {
			t.Errorf("sequence %s ends with %q", card.ExternalID, card.Title)
		}
	}
}
