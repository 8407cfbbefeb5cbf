package sursaotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/sursa-go/sursa"
)

type metrics struct {
	attemptDuration, callDuration, waitDuration metric.Float64Histogram
	attempts, replays, unknownOutcomes          metric.Int64Counter
}

// newMetrics drops the meter's errors: they are about names, and the instrument still works.
func newMetrics(meter metric.Meter, recordsHTTP bool) metrics {
	histogram := func(name, description string, longer ...float64) metric.Float64Histogram {
		buckets := append([]float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}, longer...)
		h, _ := meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(buckets...))
		return h
	}
	counter := func(name, unit, description string) metric.Int64Counter {
		c, _ := meter.Int64Counter(name, metric.WithDescription(description), metric.WithUnit(unit))
		return c
	}
	var attemptDuration metric.Float64Histogram = noop.Float64Histogram{}
	if recordsHTTP {
		attemptDuration = histogram("http.client.request.duration", "Duration of HTTP client requests.")
	}
	return metrics{
		attemptDuration: attemptDuration,
		callDuration:    histogram("sursa.client.call.duration", "Duration of calls, with their retries.", 30, 60, 120, 300),
		waitDuration:    histogram("sursa.client.wait.duration", "Duration of waits before an attempt.", 30, 60, 120, 300),
		attempts:        counter("sursa.client.attempts", "{attempt}", "Attempts made."),
		replays:         counter("sursa.client.replays", "{attempt}", "Attempts that got a saved answer."),
		unknownOutcomes: counter("sursa.client.unknown_outcomes", "{call}", "Failed calls whose write may have happened."),
	}
}

func (m metrics) recordCall(ctx context.Context, took time.Duration, unknown bool, labels []attribute.KeyValue) {
	with := metric.WithAttributes(labels...)
	m.callDuration.Record(ctx, took.Seconds(), with)
	if unknown {
		m.unknownOutcomes.Add(ctx, 1, with)
	}
}

func (m metrics) recordAttempt(ctx context.Context, a sursa.Attempt, labels []attribute.KeyValue) {
	with := metric.WithAttributes(labels...)
	m.attemptDuration.Record(ctx, a.Duration.Seconds(), with)
	m.attempts.Add(ctx, 1, with)
	if a.Replayed {
		m.replays.Add(ctx, 1, with)
	}
	wait := func(reason string, d time.Duration) {
		if d > 0 {
			m.waitDuration.Record(ctx, d.Seconds(), metric.WithAttributes(append(callLabels(a.Call), waitReasonKey.String(reason))...))
		}
	}
	wait("pacing", a.Paced)
	wait("retry", a.Wait)
}
