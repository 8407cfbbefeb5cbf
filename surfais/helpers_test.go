package surfais_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

const (
	org     = surfaistest.OrgID
	prompts = "/v1/orgs/" + org + "/prompts"
)

func hotels() surfais.CreatePromptRequest {
	return surfais.CreatePromptRequest{BrandID: surfaistest.BrandID, Text: "hotels", Countries: []string{"GB", "IE"}}
}

func key() sursa.CallOption { return sursa.WithIdempotencyKey("k") }

func once() sursa.Option { return sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}) }

// withServer runs a subtest against a new fake, on the fake clock.
func withServer(t *testing.T, name string, f func(*testing.T, *surfaistest.Server)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { f(t, surfaistest.NewServer(t)) })
	})
}

// create makes the same prompt under the key "k" each time, with a new client as after a restart.
func create(t *testing.T, server *surfaistest.Server, opts ...sursa.CallOption) (resp sursa.Response, err error) {
	_, err = server.Client().Prompts.Create(t.Context(), org, hotels(), append(opts, key(), sursa.WithResponseInto(&resp))...)
	return resp, err
}

func keysSent(server *surfaistest.Server) map[string]bool {
	keys := map[string]bool{}
	for _, r := range server.Requests() {
		keys[r.IdempotencyKey] = true
	}
	return keys
}

func errOf[T any](_ T, err error) error { return err }

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("error = %v, want %v", err, target)
	}
}
