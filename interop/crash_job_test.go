//go:build unix

package interop_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/interop/internal/servers"
	"github.com/sursa-go/sursa/protocols"
	"github.com/sursa-go/sursa/sursasql"
)

// step is one of the three writes of a job.
type step string

const (
	chargeStep  step = "charge"  // at Stripe, under a key
	issueStep   step = "issue"   // at Gitea, which has no keys; it is found by its title
	commentStep step = "comment" // at Gitea, with no look-up
)

func steps() []step { return []step{chargeStep, issueStep, commentStep} }

// point is a place in a write at which a job can be stopped.
type point string

const (
	beforeSend point = "before the send"
	atReply    point = "before the reply is stored"
	afterCall  point = "after the call"
)

type job struct {
	ID string
	In step
	At point
}

// name is the write's name in the journal, and the text that the server stores.
func (j job) name(s step) string { return j.ID + "/" + string(s) }

// plan is what a worker reads from its input. The end of the input lets its stopped jobs go on.
type plan struct {
	Database, Stripe, Repository string
	Gitea                        servers.Gitea
	Issue                        int64 // which gets the comments
	Jobs                         []job
	Stops                        bool
}

// report is a line of a worker's output. One with no Name says that a job has stopped.
type report struct {
	Name    string
	Outcome sursa.Outcome
	Error   string
}

const workerVariable = "SURSA_CRASH_WORKER"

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
	journal  *sursa.Journal
	stripe   *stripe.Client
	viaGitea *http.Client
	resumed  func() // waits for the end of the input

	mu  sync.Mutex
	out *json.Encoder
}

// work is the whole of a worker process.
func work(ctx context.Context) error {
	w := &worker{out: json.NewEncoder(os.Stdout), resumed: sync.OnceFunc(func() { _, _ = io.Copy(io.Discard, os.Stdin) })}
	if err := json.NewDecoder(os.Stdin).Decode(&w.plan); err != nil {
		return err
	}
	db, err := connect(w.Database)
	if err != nil {
		return err
	}
	journal, journalErr := sursasql.NewJournal(ctx, db)
	backends, stripeErr := stripeBackends(w.Stripe)
	transport, giteaErr := sursa.NewTransport(protocols.NoKeys("http://"+w.Gitea.Addr), sursa.WithAttemptTimeout(time.Minute))
	if err := errors.Join(journalErr, stripeErr, giteaErr); err != nil {
		return err
	}
	w.journal, w.stripe, w.viaGitea = journal, stripe.NewClient(stripeKey, stripe.WithBackends(backends)), &http.Client{Transport: transport}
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
	for _, s := range steps() {
		stop := sync.OnceFunc(func() {
			w.say(report{})
			w.resumed()
		})
		pass := func(p point) {
			if w.Stops && j.In == s && j.At == p {
				stop()
			}
		}
		err := w.write(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn:              func(string) { pass(beforeSend) },
			GotFirstResponseByte: func() { pass(atReply) },
		}), j, s)
		pass(afterCall)
		w.say(report{j.name(s), sursa.OutcomeOf(err), fmt.Sprint(err)})
	}
}

func (w *worker) write(ctx context.Context, j job, s step) (err error) {
	switch name := j.name(s); s {
	case chargeStep:
		_, err = chargeOrder(ctx, w.stripe, w.journal, j.ID, chargeParams(name, "tok_visa"))
		return err
	case issueStep:
		return w.openIssue(ctx, name)
	default:
		return w.atGitea(ctx, name, func(client *gitea.Client) error {
			_, _, err := client.CreateIssueComment(w.Gitea.User, w.Repository, w.Issue, gitea.CreateIssueCommentOption{Body: name})
			return err
		})
	}
}

// openIssue makes the write again if a look-up shows that it did not happen.
func (w *worker) openIssue(ctx context.Context, title string) (err error) {
	lookup := sursa.Lookup{Lag: 2 * time.Second, Find: func(ctx context.Context) (bool, error) {
		client, err := w.giteaClient(ctx)
		if err != nil {
			return false, err
		}
		issues, _, err := client.ListRepoIssues(w.Gitea.User, w.Repository, gitea.ListIssueOption{ListOptions: gitea.ListOptions{PageSize: 50}})
		return slices.ContainsFunc(issues, func(i *gitea.Issue) bool { return i.Title == title }), err
	}}
	for range 3 {
		err = w.atGitea(ctx, title, func(client *gitea.Client) error {
			_, _, err := client.CreateIssue(w.Gitea.User, w.Repository, gitea.CreateIssueOption{Title: title})
			return err
		})
		if err = sursa.Settle(ctx, err, lookup); sursa.OutcomeOf(err) != sursa.OutcomeNotApplied {
			break
		}
	}
	return err
}

func (w *worker) atGitea(ctx context.Context, name string, write func(*gitea.Client) error) error {
	return sursa.Track(ctx, func(ctx context.Context) error {
		client, err := w.giteaClient(ctx)
		if err != nil {
			return err
		}
		return write(client)
	}, w.journal.Once("acme", name))
}

func (w *worker) giteaClient(ctx context.Context) (*gitea.Client, error) {
	return gitea.NewClient("http://"+w.Gitea.Addr, gitea.SetToken(w.Gitea.Token), gitea.SetHTTPClient(w.viaGitea), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
}
