// Package aws is the call inside the AWS SDK's retry middleware. Each retryer gets
// five attempts, which this SDK has unless a limit earns it more, and a 429 is given AWS's code for throttling.
package aws

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/google/uuid"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/nethttp"
)

func fiveAttempts(o *retry.StandardOptions) { o.MaxAttempts = 5 }

// NewStandard returns a client with the standard retryer, which has a budget for retries.
func NewStandard(cfg peer.Config) peer.Create { return with(cfg, retry.NewStandard(fiveAttempts)) }

// NewAdaptive returns a client with the adaptive retryer, which also limits its rate.
func NewAdaptive(cfg peer.Config) peer.Create {
	return with(cfg, retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) {
		o.StandardOptions = append(o.StandardOptions, fiveAttempts)
	}))
}

func with(cfg peer.Config, retryer aws.Retryer) peer.Create {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: cfg.Timeout}
	loop := retry.NewAttemptMiddleware(retryer, smithyhttp.RequestCloner)
	return func(ctx context.Context, text string) (id string, err error) {
		key := uuid.NewString()
		attempt := func(ctx context.Context, _ middleware.FinalizeInput) (_ middleware.FinalizeOutput, _ middleware.Metadata, err error) {
			id, err = send(ctx, client, cfg.URL, key, text)
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
		_, _, err = loop.HandleFinalize(ctx, middleware.FinalizeInput{Request: smithyhttp.NewStackRequest()}, middleware.FinalizeHandlerFunc(attempt))
		return id, err
	}
}

// send returns its errors in the types that the retryers classify.
func send(ctx context.Context, client *http.Client, url, key, text string) (string, error) {
	req, err := nethttp.NewRequest(ctx, url, key, text)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req) //nolint:bodyclose // Decode closes it
	if err != nil {
		return "", &smithyhttp.RequestSendError{Err: err}
	}
	id, err := nethttp.Decode(resp, nil)
	if resp.StatusCode == http.StatusTooManyRequests {
		err = &smithy.GenericAPIError{Code: "ThrottlingException"}
	}
	if err != nil {
		return "", &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: resp}, Err: err}
	}
	return id, nil
}
