package sursaotel_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	callDuration    = "sursa.client.call.duration"
	unknownOutcomes = "sursa.client.unknown_outcomes"
)

func once() sursa.Option { return sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}) }

func TestChatThatTimesOutIsNoAlarm(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{Hold: time.Hour, Times: 2})
		question := sursa.ChatRequest{Question: "Why so?"}
		_, askErr := r.client.Chat.Ask(t.Context(), question, once())
		var streamErr error
		for _, streamErr = range r.client.Chat.Stream(t.Context(), question, once()) {
			break
		}
		for _, err := range []error{askErr, streamErr} {
			if !errors.Is(err, sursa.ErrAttemptTimeout) || sursa.OutcomeOf(err) != sursa.OutcomeUnknown {
				t.Fatalf("error = %v, want a timeout with an unknown outcome", err)
			}
		}
		has(t, r.labels(t, callDuration), "error.type=timeout")
		if n := r.count(t, unknownOutcomes); n != 0 {
			t.Errorf("%d unknown outcomes, want none", n)
		}
	})
}

func TestDeletingWhatIsNotThereIsNoAlarm(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		_ = r.client.Cards.Delete(t.Context(), "card_7")
		req, _ := http.NewRequestWithContext(t.Context(), "DELETE", r.URL+"/v1/cards/card_7", nil)
		req.Header.Set("Authorization", "Bearer k")
		resp, err := r.transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
		has(t, text(r.callSpan().Attributes...), "sursa.outcome=unknown", "error.type=404")
		if n := r.count(t, unknownOutcomes); n != 0 {
			t.Errorf("%d unknown outcomes, want none", n)
		}

		r.Inject(sursatest.Fault{Status: 409})
		_ = r.client.Cards.Delete(t.Context(), "card_7")
		r.Inject(sursatest.Fault{Gateway: true, Status: 404})
		_ = r.create(t.Context())
		if n := r.count(t, unknownOutcomes); n != 2 {
			t.Errorf("%d unknown outcomes after a DELETE's 409 and a POST's 404, want 2", n)
		}
	})
}

func TestReceiptOfAnotherRequestHasItsOwnErrorType(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{AfterApply: true})
		lost, _ := errors.AsType[*sursa.CallError](r.create(t.Context(), once()))
		lost.Receipt.Request = "another"
		_ = r.create(t.Context(), sursa.WithReceipt(lost.Receipt))
		has(t, text(r.callSpan().Attributes...), "error.type=request_changed")
	})
}

func TestFailedCallSaysWhetherItIsRetryable(t *testing.T) {
	for status, retryable := range map[int]bool{503: true, 403: false} {
		inEverySetUp(t, func(t *testing.T, r rig) {
			r.Inject(sursatest.Fault{AfterApply: true})
			r.Inject(sursatest.Fault{Status: status})
			_ = r.create(t.Context(), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 2}))
			for _, got := range []string{text(r.callSpan().Attributes...), r.labels(t, callDuration), r.labels(t, unknownOutcomes)} {
				has(t, got, "sursa.outcome=unknown", fmt.Sprint("sursa.retryable=", retryable))
			}
		})
	}
}

func TestSuccessHasNoAttributeOfAFailure(t *testing.T) {
	inEverySetUp(t, func(t *testing.T, r rig) {
		r.Inject(sursatest.Fault{AfterApply: true})
		_ = r.create(t.Context())
		lacks(t, text(r.callSpan().Attributes...)+r.labels(t, callDuration), "sursa.retryable", "sursa.outcome", "error.type")
	})
}
