// Package sursaotel reports a client's calls to OpenTelemetry.
//
// Each call is one span, named by its method and operation, with an event for each
// attempt. Use [Options] alone, or [OptionsAboveHTTP] together with an otelhttp
// transport, which adds a span for each attempt and propagates the trace.
//
// The metrics are:
//
//	http.client.request.duration   histogram, s   each attempt; left to otelhttp by OptionsAboveHTTP
//	sursa.client.call.duration     histogram, s   each call, with its waits
//	sursa.client.wait.duration     histogram, s   each wait, by sursa.wait.reason: retry or pacing
//	sursa.client.attempts          counter
//	sursa.client.replays           counter        attempts that got a saved answer
//	sursa.client.unknown_outcomes  counter        failed calls whose write may have happened
//
// The last counts neither a chat, nor a DELETE with no idempotency key that is answered 404.
//
// The error.type of a failure is its HTTP status, or one of timeout, name_not_resolved,
// server_certificate_invalid, connection_refused, connection_failed, connection_lost, invalid_argument,
// unexpected_response, key_expired, key_scope_changed, request_changed and _OTHER.
//
// A failed call has the attributes sursa.outcome and sursa.retryable, on its span and
// in its metrics. They hold what [sursa.OutcomeOf] and [sursa.IsRetryable] say of its error.
// The span of a call that was retried has http.request.resend_count.
//
// A call that its caller cancels is not an error, so it has no error.type and its span's
// status is unset. It still has those two attributes, and counts as an unknown outcome if
// its write may have happened.
//
// No span's name and no metric's attribute holds an ID, a path or a key.
package sursaotel

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	semconv "go.opentelemetry.io/otel/semconv/v1.38.0"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/sursa-go/sursa"
)

const scope = "github.com/sursa-go/sursa/sursaotel"

// Options returns the options that make a client report to OpenTelemetry. Pass
// them to NewClient or NewTransport. Each call becomes a client span. Pass a
// nil provider to get no traces or no metrics.
func Options(tracerProvider trace.TracerProvider, meterProvider metric.MeterProvider) []sursa.ClientOption {
	return options(tracerProvider, meterProvider, trace.SpanKindClient)
}

// OptionsAboveHTTP is like [Options], for a client whose transport is
// instrumented too, for example by otelhttp. Each call becomes an internal
// span. The transport makes the client spans and records
// http.client.request.duration, so no request is counted twice.
func OptionsAboveHTTP(tracerProvider trace.TracerProvider, meterProvider metric.MeterProvider) []sursa.ClientOption {
	return options(tracerProvider, meterProvider, trace.SpanKindInternal)
}

func options(tracerProvider trace.TracerProvider, meterProvider metric.MeterProvider, kind trace.SpanKind) []sursa.ClientOption {
	if tracerProvider == nil {
		tracerProvider = tracenoop.NewTracerProvider()
	}
	if meterProvider == nil {
		meterProvider = metricnoop.NewMeterProvider()
	}
	o := &observer{
		tracer:  tracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		kind:    kind,
		metrics: newMetrics(meterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)), kind == trace.SpanKindClient),
	}
	return []sursa.ClientOption{sursa.WithCallHook(o.call), sursa.WithAttemptHook(o.attempt)}
}

type observer struct {
	tracer trace.Tracer
	kind   trace.SpanKind
	metrics
}

// openCall is kept in the context under the observer, since a later hook may start a span of its own.
type openCall struct {
	span trace.Span
	last sursa.Attempt
}

func (o *observer) call(ctx context.Context, call sursa.Call) (context.Context, func(*sursa.Response, error)) {
	start, open := time.Now(), new(openCall)
	ctx, open.span = o.tracer.Start(ctx, spanName(call), trace.WithSpanKind(o.kind), trace.WithAttributes(startAttributes(call)...))
	return context.WithValue(ctx, o, open), func(resp *sursa.Response, err error) {
		if isRelayedRedirect(call, open.last.StatusCode, err) {
			err = nil
		}
		status, failure := open.last.StatusCode, lastFailure(err, open.last.Err)
		if isCancelledByCaller(err) {
			failure = nil
		}
		labels := append(callLabels(call), resultLabels(status, failure)...)
		if err != nil {
			labels = append(labels, outcomeKey.String(sursa.OutcomeOf(err).String()), retryableKey.Bool(sursa.IsRetryable(err)))
		}
		switch {
		case failure == nil:
		case errorType(status, failure) == strconv.Itoa(status): // a description would only repeat it
			open.span.SetStatus(codes.Error, "")
		default:
			open.span.SetStatus(codes.Error, description(err))
		}
		o.recordCall(ctx, time.Since(start), needsChecking(call, open.last, err), labels)
		if resp.Attempts > 1 {
			open.span.SetAttributes(semconv.HTTPRequestResendCount(resp.Attempts - 1))
		}
		open.span.SetAttributes(append(labels, attemptsKey.Int(resp.Attempts), replayedKey.Bool(resp.Replayed),
			requestIDKey.String(resp.RequestID), idempotencyKey.String(resp.IdempotencyKey))...)
		open.span.End()
	}
}

func (o *observer) attempt(ctx context.Context, a sursa.Attempt) {
	err := a.Err
	if isRelayedRedirect(a.Call, a.StatusCode, nil) || isCancelledByCaller(err) {
		err = nil
	}
	result := resultLabels(a.StatusCode, err)
	o.recordAttempt(ctx, a, append(callLabels(a.Call), result...))

	if open, ok := ctx.Value(o).(*openCall); ok {
		open.last = a
		open.span.AddEvent("sursa.attempt", trace.WithTimestamp(a.Start), trace.WithAttributes(append(result,
			semconv.HTTPRequestResendCount(a.Number-1), requestIDKey.String(a.RequestID), replayedKey.Bool(a.Replayed),
			durationKey.Float64(a.Duration.Seconds()), pacedKey.Float64(a.Paced.Seconds()), waitKey.Float64(a.Wait.Seconds()),
		)...))
	}
}

// isRelayedRedirect reports a 3xx, such as a 304, that a Transport hands to the client above as an ordinary reply.
// A call that has been given a name could be a Client's, which a 3xx does fail, so there it stays an error.
func isRelayedRedirect(call sursa.Call, status int, err error) bool {
	return call.Operation == "Transport" && status/100 == 3 && sursa.OutcomeOf(err) != sursa.OutcomeUnknown
}

// isCancelledByCaller can trust the error, since the SDK hides a cancellation that comes from a transport below.
func isCancelledByCaller(err error) bool { return errors.Is(err, context.Canceled) }

// needsChecking reports a write that may have happened. A chat leaves nothing to check, however it
// ends, and nor does deleting what is not there.
func needsChecking(call sursa.Call, last sursa.Attempt, err error) bool {
	isChat := call.Operation == "Chat.Stream" || call.Operation == "Chat.Ask"
	isGone := call.Method == http.MethodDelete && last.IdempotencyKey == "" && last.StatusCode == http.StatusNotFound
	return sursa.OutcomeOf(err) == sursa.OutcomeUnknown && !isChat && !isGone
}

// description is the error's text without any excerpt of a reply's body, which may hold users' data.
func description(err error) string {
	e, ok := errors.AsType[*sursa.APIError](err)
	if !ok {
		return err.Error()
	}
	bare := *e
	bare.Body = nil
	return strings.ReplaceAll(err.Error(), e.Error(), bare.Error())
}
