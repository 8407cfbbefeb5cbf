package sursa

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/payload"
)

// Call tells a hook which call it is being run for.
type Call struct {
	Operation string // such as "Cards.CreateText", "Do", "Transport" or the name given to [WithOperation]
	Method    string
	Path      string // escaped, without the query or the API key
	BaseURL   string // the client's address, which Path follows
}

// Attempt tells a hook about one attempt of a call, after that attempt has
// ended. A retry that is skipped in an outage is not reported or counted.
type Attempt struct {
	Call

	Number     int // 1 for the first attempt
	StatusCode int // 0 if no reply came

	IdempotencyKey string // the key that this attempt sent
	RequestID      string
	Replayed       bool
	WillRetry      bool
	// MayBeRunning is true if the request left, and then got no reply or a gateway's timeout or
	// 5xx. The server may still act on it, even after a retry has succeeded.
	MayBeRunning bool

	Start    time.Time
	Duration time.Duration
	Paced    time.Duration // how long pacing held the attempt back, including any skipped retries
	Wait     time.Duration // how long the call will wait before its next attempt
	Err      error         // nil on success; matches an *APIError if the server sent one
}

type callHook = func(context.Context, Call) (context.Context, func(*Response, error))

// openHooks is what must be wound up when a call ends.
type openHooks struct {
	hookEnds []func(*Response, error) // the outermost first
	cancel   context.CancelFunc       // of the call's timeout
	body     *payload.Stream          // of the request, if it is not held in memory
	unwatch  func() bool
	response Response
	err      error
}

// begin starts the call's timeout, runs its hooks, and returns the context of the call.
func (o *openHooks) begin(ctx context.Context, r *request) context.Context {
	ctx, o.cancel = r.withTimeout(ctx)
	for _, hook := range r.config.callHooks {
		inner, done := hook(ctx, r.info)
		if inner != nil {
			ctx = inner
		}
		if done != nil {
			o.hookEnds = append(o.hookEnds, done)
		}
	}
	if stream := r.body.Stream; stream != nil {
		o.unwatch = stream.Watch(ctx)
	}
	return ctx
}

func (o openHooks) close() {
	defer o.cancel()
	if o.unwatch != nil {
		o.unwatch()
	}
	o.body.End()
	for _, done := range o.hookEnds {
		defer done(new(o.response), o.err)
	}
}

// report tells the logger and the hooks of an attempt.
func (r *request) report(ctx context.Context, a Attempt) {
	if logger := r.engine.logger; logger != nil {
		logAttempt(ctx, logger, a)
	}
	for _, hook := range r.config.attemptHooks {
		hook(ctx, a)
	}
}

// reportPacing logs a change in how a scope is paced.
func (r *request) reportPacing(ctx context.Context, scope string, change pace.Change) {
	logger := r.engine.logger
	if logger == nil || change.From == change.To {
		return
	}
	log := func(changed bool, level slog.Level, message string) {
		if changed {
			logger.LogAttrs(ctx, level, message, slog.String("scope", r.credential.Redact(scope)))
		}
	}
	from, to := change.From, change.To
	log(to.Slowed && !from.Slowed, slog.LevelInfo, "sursa: slowing down for a rate limit")
	log(to.Down && !from.Down, slog.LevelWarn, "sursa: the server seems to be down, so most retries will not be sent")
	log(from.Down && !to.Down, slog.LevelInfo, "sursa: the outage is over")
	log(from.Slowed && !to.Slowed, slog.LevelInfo, "sursa: back to full speed")
}

// reportFailure logs a call that needs someone's attention: one whose write may have
// happened, or one that has given up on a failure that could pass.
func (r *request) reportFailure(ctx context.Context, err *CallError, skipped bool) {
	logger := r.engine.logger
	if logger == nil {
		return
	}
	cancelled := errors.Is(err, context.Canceled)
	last := err.ledger.LastReply()
	// Closing a chat leaves nothing to check, and nor does deleting what is not there.
	isRoutine := r.streams && cancelled || last.Lacks == judge.LacksFirstRun && last.Status == http.StatusNotFound
	inDoubt := err.Outcome == OutcomeUnknown && !isRoutine
	if !inDoubt && !skipped && (!err.Retryable || cancelled) {
		return
	}
	attrs := append(callAttrs(r.info), slog.Int("attempts", err.Attempts), slog.String("idempotency_key", err.IdempotencyKey))
	if r.writes() {
		attrs = append(attrs, slog.String("outcome", err.Outcome.String()))
	}
	logger.LogAttrs(ctx, slog.LevelWarn, "sursa: call failed", append(attrs, slog.String("error", logText(err.Err)))...)
}

func callAttrs(c Call) []slog.Attr {
	return []slog.Attr{slog.String("operation", c.Operation), slog.String("method", c.Method), slog.String("path", c.Path)}
}

func logAttempt(ctx context.Context, logger *slog.Logger, a Attempt) {
	level, message := slog.LevelDebug, "sursa: attempt"
	if a.WillRetry {
		level, message = slog.LevelWarn, "sursa: retrying"
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := append(callAttrs(a.Call),
		slog.Int("attempt", a.Number),
		slog.Int("status", a.StatusCode),
		slog.String("request_id", a.RequestID),
		slog.String("idempotency_key", a.IdempotencyKey),
		slog.Bool("replayed", a.Replayed),
		slog.Duration("duration", a.Duration),
		slog.Duration("paced", a.Paced),
		slog.Duration("wait", a.Wait),
	)
	if a.Err != nil {
		attrs = append(attrs, slog.String("error", logText(a.Err)))
	}
	logger.LogAttrs(ctx, level, message, attrs...)
}

// logText is the text of err without any excerpt of a reply's body, which may hold users' data.
func logText(err error) string {
	text := cause.OneLine(err.Error())
	if e, ok := errors.AsType[*APIError](err); ok {
		return strings.ReplaceAll(text, e.excerpt(), "")
	}
	return text
}
