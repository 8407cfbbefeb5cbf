package sursaotel_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursaotel"
	"github.com/sursa-go/sursa/sursatest"
)

// rig is a fake server, a client of it and in-memory exporters.
type rig struct {
	*sursatest.Server
	client    *sursa.Client
	create    func(context.Context, ...sursa.CallOption) error // by the client, or through a Transport
	transport *sursa.Transport
	aboveHTTP bool
	spans     *tracetest.InMemoryExporter
	started   *startRecorder
	metrics   *sdkmetric.ManualReader
}

// startRecorder keeps the attributes that the first span starts with, which are all that a sampler sees.
type startRecorder struct{ attributes string }

func (*startRecorder) Description() string { return "records" }

func (s *startRecorder) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	if s.attributes == "" {
		s.attributes = text(p.Attributes...)
	}
	return sdktrace.SamplingResult{Decision: sdktrace.RecordAndSample}
}

// inEverySetUp runs a test with otelhttp below and without, through a Client and through a Transport.
func inEverySetUp(t *testing.T, test func(*testing.T, rig)) {
	for _, aboveHTTP := range []bool{false, true} {
		for _, tracked := range []bool{false, true} {
			t.Run(fmt.Sprint("otelhttp ", aboveHTTP, ", Transport ", tracked), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(t, newRig(t, aboveHTTP, tracked)) })
			})
		}
	}
}

func newRig(t *testing.T, aboveHTTP, tracked bool) rig {
	r := rig{Server: sursatest.NewServer(t), aboveHTTP: aboveHTTP, spans: tracetest.NewInMemoryExporter(), started: new(startRecorder), metrics: sdkmetric.NewManualReader()}
	tp, mp := sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans), sdktrace.WithSampler(r.started)), sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics))
	opts := append(sursaotel.Options(tp, mp), sursa.WithHTTPClient(r.HTTPClient()))
	if pool := r.HTTPClient().Transport; aboveHTTP {
		below := otelhttp.NewTransport(pool, otelhttp.WithTracerProvider(tp), otelhttp.WithMeterProvider(mp))
		opts = append(sursaotel.OptionsAboveHTTP(tp, mp), sursa.WithHTTPClient(&http.Client{Transport: below}))
	}
	r.client = r.Client(opts...)
	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), append(opts, sursa.WithBaseURL(r.URL))...)
	if err != nil {
		t.Fatal(err)
	}
	r.transport = transport
	r.create = func(ctx context.Context, opts ...sursa.CallOption) error {
		if !tracked {
			_, err := r.client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "A"}, opts...)
			return err
		}
		return sursa.Track(ctx, func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, "POST", r.URL+"/v1/cards/text", strings.NewReader(`{"title":"A"}`))
			req.Header.Set("Authorization", "Bearer k")
			resp, err := transport.RoundTrip(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}, opts...)
	}
	return r
}

// samples counts a metric's samples by their attributes, over all instrumentation scopes.
func (r rig) samples(t *testing.T, name string) map[string]int {
	synctest.Wait() // otelhttp records a send when net/http closes its body
	var collected metricdata.ResourceMetrics
	if err := r.metrics.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if sum, ok := m.Data.(metricdata.Sum[int64]); ok && m.Name == name {
				for _, p := range sum.DataPoints {
					counts[text(p.Attributes.ToSlice()...)] += int(p.Value)
				}
			} else if histogram, ok := m.Data.(metricdata.Histogram[float64]); ok && m.Name == name {
				for _, p := range histogram.DataPoints {
					counts[text(p.Attributes.ToSlice()...)] += int(p.Count) //nolint:gosec // a handful
				}
			}
		}
	}
	return counts
}

func (r rig) count(t *testing.T, name string) (n int) {
	for _, count := range r.samples(t, name) {
		n += count
	}
	return n
}

func (r rig) labels(t *testing.T, name string) string { return fmt.Sprint(r.samples(t, name)) }

// callSpan ends last.
func (r rig) callSpan() tracetest.SpanStub { return r.spans.GetSpans()[len(r.spans.GetSpans())-1] }

func TestEachSendIsCountedOnce(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Status: 503})
		_ = r.create(t.Context())
		var kinds []trace.SpanKind
		for _, span := range r.spans.GetSpans() {
			kinds = append(kinds, span.SpanKind)
		}
		want := map[bool]string{false: "[client] 2", true: "[client client internal] 2"}[r.aboveHTTP]
		if got := fmt.Sprint(kinds, r.count(t, "http.client.request.duration")); got != want {
			t.Errorf("kinds of span and samples = %s, want %s", got, want)
		}
	})
}

func TestCallThatSendsNothingHasItsServer(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		_ = r.create(t.Context(), sursa.WithReceipt(sursa.Receipt{Key: "k", FirstSent: time.Now()}))
		has(t, r.started.attributes, "http.request.method=POST", "server.address=sursa.test", "server.port=80", "url.full=http://sursa.test/v1/cards/text")
		has(t, text(r.callSpan().Attributes...), "error.type=key_scope_changed")
	})
}

func TestErrorTypeIsThatOfTheLastFailure(t *testing.T) {
	for want, last := range map[string]sursatest.Fault{"timeout": {Hold: time.Hour}, "connection_lost": {}} {
		inEverySetUp(t, func(t *testing.T, r rig) {
			r.Inject(sursatest.Fault{Status: 429})
			r.Inject(last)
			_ = r.create(t.Context(), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 2}))
			attributes := text(r.callSpan().Attributes...)
			has(t, attributes, "error.type="+want, "sursa.outcome=unknown")
			if n := r.count(t, "sursa.client.unknown_outcomes"); n != 1 || strings.Contains(attributes, "429,") {
				t.Errorf("%d unknown outcomes, and attributes %s", n, attributes)
			}
		})
	}
}

func TestClosedChatIsNoAlarm(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		for _, leaves := range []bool{true, false} {
			ctx, cancel := context.WithCancel(t.Context())
			for range r.client.Chat.Stream(ctx, sursa.ChatRequest{Question: "Why so?"}) {
				if cancel(); leaves {
					break
				}
			}
			cancel()
		}
		if got := fmt.Sprint(r.count(t, "sursa.client.call.duration"), r.count(t, "sursa.client.unknown_outcomes")); got != "2 0" {
			t.Errorf("calls and unknown outcomes = %s, want 2 0", got)
		}
	})
}

func TestSpanHasNoAPIKeyFromThePath(t *testing.T) {
	const apiKey = "123456:a-secret-token"
	for _, fault := range []sursatest.Fault{{}, {Status: 503}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, false, false)
			fault.Times = 2
			r.Inject(fault)
			client, err := r.client.With(sursa.WithAPIKey(apiKey))
			if err != nil {
				t.Fatal(err)
			}
			_ = client.Do(t.Context(), "POST", "/v1/bot"+apiKey+"/send", nil, nil, once())
			req, _ := http.NewRequestWithContext(t.Context(), "POST", r.URL+"/v1/bot"+apiKey+"/send", nil)
			req.Header.Set("Authorization", "Bearer "+apiKey)
			if resp, err := r.transport.RoundTrip(req); err == nil {
				_ = resp.Body.Close()
			}
			if n := len(r.spans.GetSpans()); n != 2 {
				t.Fatalf("%d spans, want 2", n)
			}
			for _, span := range r.spans.GetSpans() {
				has(t, text(span.Attributes...), "url.full=http://sursa.test/v1/bot", "/send")
				lacks(t, span.Name+span.Status.Description+text(span.Attributes...)+text(span.Events[0].Attributes...), "a-secret-token")
			}
		})
	}
}

func TestSpanHasNoExcerptOfABody(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Handle("POST /v1/cards/text", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(w, "private")
		}))
		r.Inject(sursatest.Fault{Skip: 1}) // after a status, the span would have no description
		has(t, r.create(t.Context(), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 2})).Error(), "private")
		if got := r.callSpan().Status.Description; !strings.Contains(got, "503") || strings.Contains(got, "private") {
			t.Errorf("description = %s", got)
		}
	})
}
