package sursa

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/sursa-go/sursa/internal/pace"
)

// call is one logical call, from its arguments to its error. One goroutine owns it.
type call struct {
	client *Client
	callConfig
	Call

	// Fixed before the first attempt.
	url      url.URL
	body     RawBody
	key      string // "" if the call has none; only ActionRetryNewKey replaces it
	keyField string // the field of the body that carries the key, if the header does not
	writes   bool
	target   target
	sink     eventSink // of a stream

	history     history
	spent       budget
	ticket      pace.Ticket
	waitsAtGate bool // the last reply closed the gate, so the wait for it is spent there
	next        decision
	last        Attempt
	verdict     verdict // on the last attempt
	response    Response
}

// run makes the call inside its hooks.
func (c *call) run(ctx context.Context) error {
	if ctx == nil {
		c.history.stop(invalid(errors.New("the context is nil: pass context.Background() if there is no other")), false)
		ctx = context.Background()
	}
	return withHooks(ctx, c, c.callHooks)
}

// execute sends what may be sent, and says what came of it.
func (c *call) execute(ctx context.Context) error {
	if c.history.stopped == nil {
		c.loop(ctx)
	}
	if c.responseInto != nil {
		*c.responseInto = c.response
	}
	if c.history.succeeded {
		return nil
	}
	err := &CallError{
		Operation: c.Operation, Method: c.Method, Path: c.Path,
		IdempotencyKey: c.response.IdempotencyKey,
		Attempts:       c.response.Attempts,
		Outcome:        OutcomeNotApplied,
		Retryable:      c.history.retryable && (!c.history.unknown || c.repeatable()),
		Err:            c.history.cause(),
	}
	if c.writes {
		err.Outcome = c.history.outcome()
	}
	return err
}

// repeatable reports whether a second send is harmless even if the first ran.
func (c *call) repeatable() bool {
	return !c.writes || c.key != "" || c.Method == http.MethodPut || c.Method == http.MethodDelete
}

// keyExpired reports whether the server may have run the write and be about to
// forget its key. The last 24th of the lifetime is a margin for clock skew.
func (c *call) keyExpired() bool {
	lifetime := c.client.protocol.KeyLifetime
	if c.key == "" || !c.history.unknown || lifetime == 0 {
		return false
	}
	// Round(0) selects the wall clock. The monotonic one stops while a machine sleeps.
	return time.Since(c.history.firstSent.Round(0)) >= lifetime-lifetime/24
}
