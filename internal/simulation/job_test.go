package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sursa-go/sursa"
)

const (
	apiKey = "simulated"
	// longOutage is past every key's lifetime, which a receipt must make the client notice.
	longOutage = 30 * time.Hour
	// shortOutage keeps all the runs of a job within the fakes' key lifetime, where a bare key's promise ends.
	shortOutage = 5 * time.Hour
)

// job wants one write made. It restarts after some failures.
type job struct {
	id      int
	dice    *rand.Rand
	order   order
	subject subject
	restart func(apiKey string) process

	claims []claim // one for each run
}

func (j *job) oneOf(limits ...time.Duration) time.Duration {
	return upTo(j.dice, pick(j.dice, limits...))
}

func (j *job) run(ctx context.Context, p process) {
	d := j.dice
	resume := sursa.WithReceipt(sursa.Receipt{})
	// Most jobs store a receipt. The others derive a key, and so can also crash and remember nothing.
	derives := d.IntN(3) == 0
	if derives {
		resume = sursa.WithIdempotencyKey(sursa.DeriveIdempotencyKey("job", strconv.Itoa(j.id)))
	}
	for run := range runsPerJob {
		err := j.call(ctx, p(j.order), run, resume)
		if err == nil && (!derives || d.IntN(10) != 0) || err != nil && d.IntN(4) == 0 {
			return
		}
		if derives {
			time.Sleep(j.oneOf(time.Second, time.Minute, shortOutage))
			p = j.restart(apiKey)
			continue
		}
		time.Sleep(j.oneOf(time.Second, time.Minute, longOutage))
		p, resume = j.restart(pick(d, apiKey, apiKey, apiKey, "rotated-key")), sursa.WithReceipt(storedReceipt(err))
		j.order.valid = j.order.valid || d.IntN(2) == 0 // it corrects its request, whatever the outcome was
	}
}

// call makes one run, which a deadline or a cancellation may cut short.
func (j *job) call(ctx context.Context, w write, run int, resume sursa.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, j.oneOf(time.Hour, time.Hour, time.Hour, time.Minute))
	defer cancel()
	defer time.AfterFunc(j.oneOf(time.Hour, time.Hour, time.Minute, time.Second), cancel).Stop()
	id, err := w(ctx, resume,
		sursa.WithHeader(runHeader, fmt.Sprint(j.id, "/", run)),
		sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1 + j.dice.IntN(6)}),
	)
	j.claims = append(j.claims, claim{id, j.subject.outcomeOf(err), err})
	return err
}

// storedReceipt is the error's receipt after a trip through JSON.
func storedReceipt(err error) (receipt sursa.Receipt) {
	if e, ok := errors.AsType[*sursa.CallError](err); ok {
		stored, _ := json.Marshal(e.Receipt)
		_ = json.Unmarshal(stored, &receipt) // a receipt that is lost shows as a duplicate
	}
	return receipt
}
