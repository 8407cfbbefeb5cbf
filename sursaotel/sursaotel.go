// Package sursaotel reports a client's calls to OpenTelemetry.
//
// Each call is one client span, named by its method and operation, with an event
// for each attempt. For a span for each attempt too, and to propagate the trace,
// give the client an otelhttp transport: its spans nest under the call's.
//
// The metrics are:
//
//	http.client.request.duration   histogram, s   each attempt
//	sursa.client.call.duration     histogram, s   each call, with its waits
//	sursa.client.wait.duration     histogram, s   each wait, by sursa.wait.reason: retry or pacing
//	sursa.client.attempts          counter
//	sursa.client.replays           counter        attempts that got a saved answer
//	sursa.client.unknown_outcomes  counter        failed calls whose write may have happened
//
// No span's name and no metric's attribute holds an ID, a path or a key.
package sursaotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/sursa-go/sursa"
)

const scope = "github.com/sursa-go/sursa/sursaotel"

// Options returns the hooks to give to a NewClient. A nil provider switches its signal off.
func Options(tracerProvider trace.TracerProvider, meterProvider metric.MeterProvider) []sursa.ClientOption {
	if tracerProvider == nil {
		tracerProvider = tracenoop.NewTracerProvider()
	}
	if meterProvider == nil {
		meterProvider = metricnoop.NewMeterProvider()
	}
	o := &observer{
		tracer:  tracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		metrics: newMetrics(meterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))),
	}
	return []sursa.ClientOption{sursa.WithCallHook(o.call), sursa.WithAttemptHook(o.attempt)}
}

type observer struct {
	tracer trace.Tracer
	metrics
}

func (o *observer) call(ctx context.Context, call sursa.Call) (context.Context, func(*sursa.Response, error)) {
	start := time.Now()
	ctx, span := o.tracer.Start(ctx, spanName(call), trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(callLabels(call)...))
	// Under our own key too, since a later hook may start a span of its own.
	return context.WithValue(ctx, o, span), func(resp *sursa.Response, err error) {
		labels := append(callLabels(call), resultLabels(resp.StatusCode, err)...)
		if err != nil {
			labels = append(labels, outcomeKey.String(sursa.OutcomeOf(err).String()))
			span.SetStatus(codes.Error, err.Error())
		}
		o.recordCall(ctx, time.Since(start), err, labels)
		span.SetAttributes(append(labels, attemptsKey.Int(resp.Attempts), replayedKey.Bool(resp.Replayed),
			requestIDKey.String(resp.RequestID), idempotencyKey.String(resp.IdempotencyKey))...)
		span.End()
	}
}

func (o *observer) attempt(ctx context.Context, a sursa.Attempt) {
	server, result := serverLabels(a.BaseURL), resultLabels(a.StatusCode, a.Err)
	o.recordAttempt(ctx, a, append(append(callLabels(a.Call), server...), result...))

	if span, ok := ctx.Value(o).(trace.Span); ok && span.IsRecording() {
		span.SetAttributes(append(server, semconv.URLFull(a.BaseURL+a.Path))...)
		span.AddEvent("sursa.attempt", trace.WithTimestamp(a.Start), trace.WithAttributes(append(result,
			semconv.HTTPRequestResendCount(a.Number-1), requestIDKey.String(a.RequestID), replayedKey.Bool(a.Replayed),
			durationKey.Float64(a.Duration.Seconds()), pacedKey.Float64(a.Paced.Seconds()), waitKey.Float64(a.Wait.Seconds()),
		)...))
	}
}
