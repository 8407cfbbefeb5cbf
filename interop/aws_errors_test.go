package interop_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// sendUnkeyed has the AWS SDK send one message to a standard queue, whose server is answer.
func sendUnkeyed(t *testing.T, answer func(w http.ResponseWriter, request int32)) (outcome sursa.Outcome, requests int32) {
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { answer(w, count.Add(1)) }))
	defer server.Close()
	transport, err := sursa.NewTransport(recipe(server.URL), sursa.WithRetryPolicy(sursa.RetryPolicy{BaseDelay: time.Millisecond, MaxInProgressWait: time.Millisecond}))
	noError(t, err)
	defer transport.CloseIdleConnections()
	client := sqs.NewFromConfig(awsConfig(server.URL, &http.Client{Transport: transport}))
	err = sursa.Track(t.Context(), func(ctx context.Context) error {
		_, err := client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new(server.URL + "/queue"), MessageBody: new(ref(0))})
		return err
	})
	return sursa.OutcomeOf(err), count.Load()
}

func answerAsAWS(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.Header().Set("X-Amzn-Requestid", "1")
	w.WriteHeader(status)
	_, _ = fmt.Fprint(w, body)
}

const transactionInProgress = "TransactionInProgressException"

func TestAWSRetriesEachCodeThatItsSDKTakesForThrottling(t *testing.T) {
	for code := range retry.DefaultThrottleErrorCodes {
		if code == transactionInProgress {
			continue
		}
		t.Run(code, func(t *testing.T) {
			outcome, requests := sendUnkeyed(t, func(w http.ResponseWriter, request int32) {
				if request == 1 {
					answerAsAWS(w, http.StatusBadRequest, `{"__type":"com.amazonaws#`+code+`"}`)
				} else {
					answerAsAWS(w, http.StatusOK, `{"MessageId":"1"}`)
				}
			})
			expect.Equal(t, "outcome", outcome, sursa.OutcomeApplied)
			expect.Equal(t, "requests", requests, 2)
		})
	}
}

func TestAWSTransactionInProgressIsUnknown(t *testing.T) {
	outcome, _ := sendUnkeyed(t, func(w http.ResponseWriter, _ int32) {
		answerAsAWS(w, http.StatusBadRequest, `{"__type":"com.amazonaws#`+transactionInProgress+`"}`)
	})
	expect.Equal(t, "outcome", outcome, sursa.OutcomeUnknown)
}

func TestAWSGatewaysEmpty200IsUnknown(t *testing.T) {
	outcome, requests := sendUnkeyed(t, func(http.ResponseWriter, int32) {})
	expect.Equal(t, "outcome", outcome, sursa.OutcomeUnknown)
	expect.Equal(t, "requests", requests, 1)
}
