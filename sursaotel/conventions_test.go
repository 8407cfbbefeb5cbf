package sursaotel_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursaotel"
	"github.com/sursa-go/sursa/sursatest"
)

func (r rig) hasStatus(t *testing.T, want sdktrace.Status) {
	t.Helper()
	if got := r.callSpan().Status; got != want {
		t.Errorf("status = %+v, want %+v", got, want)
	}
}

// cancelledSoon returns a context that is cancelled after a second, with a cause of the caller's own.
func cancelledSoon(t *testing.T) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	time.AfterFunc(time.Second, func() { cancel(errors.New("the user has left")) })
	return ctx
}

func TestCancelledWriteIsNoErrorButIsCounted(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Hold: time.Minute})
		_ = r.create(cancelledSoon(t))
		r.hasStatus(t, sdktrace.Status{})
		span := r.callSpan()
		has(t, text(span.Attributes...), "sursa.outcome=unknown")
		has(t, r.labels(t, unknownOutcomes), "sursa.outcome=unknown")
		lacks(t, text(span.Attributes...)+text(span.Events[0].Attributes...)+r.labels(t, callDuration)+r.labels(t, "sursa.client.attempts"), "error.type")
	})
}

func TestCancelledWaitLeavesTheErrorOnItsAttempt(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Status: 429, RetryAfter: 5 * time.Second})
		_ = r.create(cancelledSoon(t))
		r.hasStatus(t, sdktrace.Status{})
		has(t, text(r.callSpan().Attributes...), "sursa.outcome=not applied")
		lacks(t, text(r.callSpan().Attributes...), "error.type")
		has(t, text(r.callSpan().Events[0].Attributes...), "error.type=429")
	})
}

func TestDeadlineIsAnError(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Hold: time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_ = r.create(ctx)
		span := r.callSpan()
		has(t, span.Status.Code.String()+span.Status.Description+text(span.Attributes...), "Error", "deadline exceeded", "error.type=timeout")
	})
}

type cancelsItself struct{}

func (cancelsItself) RoundTrip(*http.Request) (*http.Response, error) { return nil, context.Canceled }

func TestCancellationBelowTheCallIsAnError(t *testing.T) {
	spans := tracetest.NewInMemoryExporter()
	opts := sursaotel.Options(sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)), nil)
	client := sursatest.NewServer(t).Client(append(opts, sursa.WithHTTPClient(&http.Client{Transport: cancelsItself{}}))...)
	_, _ = client.Cards.Get(t.Context(), "card_7", once())
	span := spans.GetSpans()[0]
	has(t, span.Status.Code.String()+text(span.Attributes...), "Error", "error.type=_OTHER")
	has(t, text(span.Events[0].Attributes...), "error.type=_OTHER")
}

func TestErrorStatusHasNoDescription(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Status: 403})
		_ = r.create(t.Context())
		r.hasStatus(t, sdktrace.Status{Code: codes.Error})
		has(t, text(r.callSpan().Attributes...), "error.type=403")
	})
}

func TestStandardMethodsAreKnown(t *testing.T) {
	for _, method := range []string{http.MethodTrace, http.MethodConnect, "QUERY"} {
		inEverySetUp(t, func(t *testing.T, r rig) {
			_ = r.client.Do(t.Context(), method, "/v1/x", nil, nil)
			has(t, r.callSpan().Name, method)
			has(t, r.labels(t, callDuration), "http.request.method="+method)
			lacks(t, text(r.callSpan().Attributes...), "method_original")
		})
	}
}

func TestOnlyARetriedCallHasAResendCount(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		_ = r.create(t.Context())
		lacks(t, text(r.callSpan().Attributes...), "resend_count")
		r.Inject(sursatest.Fault{Status: 503, Times: 2})
		_ = r.create(t.Context())
		has(t, text(r.callSpan().Attributes...), "http.request.resend_count=2")
		lacks(t, r.labels(t, callDuration), "resend_count")
	})
}

func TestNetworkFailureHasItsOwnErrorType(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	dialFails := func(err error) sursa.ClientOption {
		return sursa.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
		}}})
	}
	for want, opt := range map[string]sursa.ClientOption{
		"connection_refused":         sursa.WithBaseURL(closed.URL),
		"server_certificate_invalid": sursa.WithBaseURL(untrusted.URL),
		"name_not_resolved":          dialFails(&net.DNSError{Err: "no such host", IsNotFound: true}),
		"connection_failed":          dialFails(errors.New("no route to host")),
	} {
		spans := tracetest.NewInMemoryExporter()
		opts := sursaotel.Options(sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)), nil)
		client, err := sursa.NewClient(append(opts, sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(closed.URL), opt)...)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = client.Cards.Get(t.Context(), "card_7", once())
		span := spans.GetSpans()[0]
		has(t, text(span.Attributes...), "error.type="+want)
		has(t, text(span.Events[0].Attributes...), "error.type="+want)
	}
}

func TestUnknownMethodIsOnTheSpanAlone(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		_ = r.client.Do(t.Context(), "PURGE", "/v1/x", nil, nil)
		has(t, r.started.attributes, "http.request.method=_OTHER", "http.request.method_original=PURGE")
		has(t, r.labels(t, callDuration), "http.request.method=_OTHER")
		lacks(t, r.callSpan().Name+r.labels(t, callDuration), "PURGE")
	})
}

func TestRedirectIsAnErrorOnlyIfItFailsTheCall(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Status: 307})
		_ = r.create(t.Context())
		want := sdktrace.Status{Code: codes.Error}
		if r.callSpan().Name == "POST" { // a Transport hands it to the client above
			want = sdktrace.Status{}
		}
		r.hasStatus(t, want)
	})
}
