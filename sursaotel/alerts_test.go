package sursaotel_test

import (
	"errors"
	"fmt"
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
