package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
)

const (
	callTimeout    = 8 * time.Second
	chatTimeout    = 20 * time.Second
	checksTimeout  = 55 * time.Second
	cleanupTimeout = 20 * time.Second // for each kind of object
)

// checker holds the state of one run. It makes one call at a time.
type checker struct {
	client *sursa.Client
	out    *printer
	write  bool
	mark   string // every object of this run has it, and no other does
	names  int

	cards, webhooks *resource
	last            sursa.Response // the reply to the latest call
	verdicts        map[string]verdict

	// Earlier checks leave these for later ones.
	newWebhook *sursa.Response // the reply that created a webhook
	replay     [2]sursa.Response
	query      string
	hits       []sursa.SearchHit
	transcript transcript
}

func newChecker(apiKey string, write bool, out *printer, opts []sursa.ClientOption) (*checker, error) {
	c := &checker{out: out, write: write, mark: "sursa-check-" + strings.ToLower(rand.Text()[:12]), verdicts: map[string]verdict{}}
	client, err := sursa.NewClient(append([]sursa.ClientOption{
		sursa.WithAPIKey(apiKey),
		sursa.WithoutPacing(), // otherwise one broken route would hold back the calls to the others
		sursa.WithCallTimeout(callTimeout),
		sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 4, BaseDelay: 100 * time.Millisecond, MaxRetryAfter: 5 * time.Second}),
		sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
			return ctx, c.observe
		}),
	}, opts...)...)
	if err != nil {
		return nil, err
	}
	c.client = client
	c.cards, c.webhooks = c.cardResource(), c.webhookResource()
	return c, nil
}

func (c *checker) observe(reply *sursa.Response, _ error) { c.last = *reply }

// newName returns a name for an object or an idempotency key. No name contains another.
func (c *checker) newName() string {
	c.names++
	return fmt.Sprintf("%s-%03d", c.mark, c.names)
}

// probe says why no check can work, if that is so. It tries three routes, since any one may be a wrong guess.
func (c *checker) probe(ctx context.Context) error {
	var problem error
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	for _, call := range []func() error{
		func() error { _, err := c.cards.list(ctx, "", 1); return err },
		func() error { _, err := c.webhooks.list(ctx, "", 1); return err },
		func() error { _, err := c.client.Search.Query(ctx, sursa.SearchRequest{Query: c.mark}); return err },
	} {
		err := call()
		switch status := c.last.StatusCode; {
		case err == nil, isRejection(err), status/100 == 2 && decode(c.last.Body) != nil:
			return nil
		case problem != nil:
		case status == http.StatusUnauthorized, status == http.StatusForbidden:
			problem = fmt.Errorf("the server refused the API key with %s; check SURSA_API_KEY", c.describe(err))
		default:
			problem = fmt.Errorf("the API cannot be reached, and gave %s; check SURSA_BASE_URL and the network", c.describe(err))
		}
	}
	return problem
}

// runAll runs the checks and then the cleanup, and returns the exit status.
func (c *checker) runAll(ctx context.Context) int {
	if c.write {
		c.out.note("The objects of this run have " + c.mark + " in their titles or URLs.")
	}
	stopped := c.runChecks(ctx)
	if stopped != nil {
		c.out.note(fmt.Sprintf("The remaining checks were not run: %v.", stopped))
	}
	cleanup := c.cleanupCheck()
	c.report(cleanup, c.try(ctx, cleanup))

	count := map[verdict]int{}
	for _, v := range c.verdicts {
		count[v]++
	}
	c.out.note(fmt.Sprintf("%d passed, %d failed and %d skipped.", count[passed], count[failed], count[skipped]))
	if stopped != nil || count[failed] > 0 {
		return exitFailed
	}
	return exitOK
}

// runChecks returns the reason if it stops early.
func (c *checker) runChecks(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checksTimeout, errors.New("the server is too slow to finish in a minute"))
	defer cancel()
	for _, check := range c.checks() {
		err := c.try(ctx, check)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, isCall := errors.AsType[*sursa.CallError](err); isCall && (c.last.StatusCode == 0 || errors.Is(err, sursa.ErrUnauthorized)) {
			reply := c.last
			if problem := c.probe(ctx); problem != nil {
				return problem
			}
			c.last = reply
		}
		c.report(check, err)
	}
	return nil
}

func (c *checker) try(ctx context.Context, check check) error {
	if check.mode == writes && !c.write {
		return skip("it needs -write")
	}
	for _, name := range check.needs {
		if c.verdicts[name] != passed {
			return skip("it depends on " + name + ", which did not pass")
		}
	}
	return check.run(ctx)
}
