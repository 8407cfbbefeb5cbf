package sursaotel_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursaotel"
	"github.com/sursa-go/sursa/sursatest"
)

func text(attrs ...attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

func has(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %s", part, got)
		}
	}
}

func lacks(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q is in %s", part, got)
		}
	}
}

func TestCallIsOneSpanWithItsAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exporter := tracetest.NewInMemoryExporter()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{AfterApply: true, Status: 503, RetryAfter: time.Second})
		client := server.Client(sursaotel.Options(provider, nil)...)

		ctx, parent := provider.Tracer("test").Start(t.Context(), "parent")
		_, _ = client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "A"}, sursa.WithIdempotencyKey("k"),
			sursa.WithCallHook(func(ctx context.Context, _ sursa.Call) (context.Context, func(*sursa.Response, error)) {
				return trace.ContextWithSpan(ctx, parent), nil // must not take the attempts
			}))
		_ = client.Do(ctx, "GET", "/v1/cards/card_7?token=secret", nil, nil)
		_ = client.Do(ctx, "card_7", "/v1/x", nil, nil)

		spans := exporter.GetSpans()
		if len(spans) != 3 || len(spans[0].Events) != 2 {
			t.Fatalf("spans = %+v", spans)
		}
		for i, want := range []string{"POST Cards.CreateText", "GET", "HTTP"} {
			s := spans[i]
			if s.Name != want || s.SpanKind != trace.SpanKindClient || s.Parent.SpanID() != parent.SpanContext().SpanID() || (s.Status.Code == codes.Error) != (i > 0) {
				t.Errorf("span %d = %+v", i, s)
			}
		}
		has(t, text(spans[0].Attributes...), "http.request.method=POST", "http.response.status_code=201", "server.address=sursa.test",
			"server.port=80", "sursa.attempts=2", "sursa.idempotency_key=k", "sursa.replayed=true")
		has(t, text(spans[0].Events[0].Attributes...), "error.type=503", "http.request.resend_count=0", "sursa.attempt.wait=1")
		has(t, text(spans[0].Events[1].Attributes...), "http.request.resend_count=1", "sursa.request_id=req_000002")
		has(t, text(spans[1].Attributes...)+"$", "error.type=404", "sursa.outcome=not applied", "url.full=http://sursa.test/v1/cards/card_7$")
		has(t, text(spans[2].Attributes...), "error.type=invalid_argument", "http.request.method=_OTHER")
	})
}

func TestMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := sdkmetric.NewManualReader()
		server := sursatest.NewServer(t)
		client := server.Client(sursaotel.Options(nil, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))...)
		once := sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})
		card := sursa.CreateTextCardRequest{Title: "A"}

		server.Inject(sursatest.Fault{AfterApply: true})
		_, _ = client.Cards.CreateText(t.Context(), card, sursa.WithIdempotencyKey("my-key")) // lost, then replayed
		server.Inject(sursatest.Fault{Status: 500})
		_ = client.Cards.Delete(t.Context(), "card_7", once) // unknown
		server.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
		_, _ = client.Cards.Get(t.Context(), "card_8", once)
		_, _ = client.Cards.Get(t.Context(), "card_9") // paced

		var collected metricdata.ResourceMetrics
		if err := reader.Collect(t.Context(), &collected); err != nil {
			t.Fatal(err)
		}
		counts, labels := map[string]int64{}, ""
		for _, m := range collected.ScopeMetrics[0].Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					counts[m.Name] += p.Value
					labels += fmt.Sprintln(m.Name, text(p.Attributes.ToSlice()...))
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					counts[m.Name] += int64(p.Count) //nolint:gosec // a handful
					labels += fmt.Sprintln(m.Name, text(p.Attributes.ToSlice()...), p.Sum)
				}
			}
		}
		has(t, fmt.Sprint(counts), "map[http.client.request.duration:5 sursa.client.attempts:5 sursa.client.call.duration:4 "+
			"sursa.client.replays:1 sursa.client.unknown_outcomes:1 sursa.client.wait.duration:2]")
		has(t, labels, "sursa.operation=Cards.Get,sursa.wait.reason=pacing 60", "sursa.wait.reason=retry",
			"unknown_outcomes error.type=500,http.request.method=DELETE")
		if slices.ContainsFunc([]string{"card_", "my-key", "req_", "/v1"}, func(id string) bool { return strings.Contains(labels, id) }) {
			t.Errorf("a label has an ID or a key:\n%s", labels)
		}
	})
}
