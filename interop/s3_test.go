package interop_test

import (
	"context"
	"io"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/interop"
	"github.com/sursa-go/sursa/protocols"
)

const bucket = "claims"

func s3Client(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true })
}

func conditionalPut(ctx context.Context, client *s3.Client, key, body string) error {
	_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(bucket), Key: &key, Body: strings.NewReader(body), IfNoneMatch: new("*")})
	return err
}

// contestFaults has an odd number of cases, so that each happens both where the rival came first and where it did not.
func contestFaults(write, n int) fault {
	switch kind := write % 5; {
	case kind == 0:
		return signIn // on every attempt, so that the write never arrives
	case n > 0:
		return none
	default:
		return []fault{none, lost, cut, signIn}[kind-1]
	}
}

// contest tries to create objects, of which a rival has already created every other one with a mark of its own.
func contest(t *testing.T, writes int, config func(url string) aws.Config, put func(client *s3.Client, key, body string) sursa.Outcome) tally {
	backend := s3mem.New()
	noError(t, backend.CreateBucket(bucket))
	server := httptest.NewServer(gofakes3.New(backend).Server())
	defer server.Close()
	rival := s3Client(awsConfig(server.URL, patientClient(t, protocols.NoKeys(server.URL))))
	client := s3Client(config(startFaultyProxy(t, server.Listener.Addr().String(), contestFaults)))

	told := make([]sursa.Outcome, writes)
	var wg sync.WaitGroup
	for i := range writes {
		if i%2 == 1 {
			noError(t, interop.PutIfAbsent(t.Context(), rival, bucket, strconv.Itoa(i), []byte("rival"), time.Second))
		}
		wg.Go(func() { told[i] = put(client, strconv.Itoa(i), ref(i)) })
	}
	wg.Wait()

	var stored []string
	for i := range writes {
		object, err := backend.GetObject(bucket, strconv.Itoa(i), nil)
		if gofakes3.HasErrorCode(err, gofakes3.ErrNoSuchKey) {
			continue
		}
		noError(t, err)
		body, err := io.ReadAll(object.Contents)
		noError(t, err)
		noError(t, object.Contents.Close())
		stored = append(stored, string(body))
	}
	return tallyOf(told, stored)
}

func TestSettleTellsOurPutFromARivals(t *testing.T) {
	const writes, rivalFirst, neverArrive = 40, 20, 4
	conditionalPuts, err := protocols.Routes("PUT /" + bucket + "/{key}")
	noError(t, err)
	transport := func(url string) aws.Config {
		p := protocols.NoKeys(url)
		p.Repeatable = conditionalPuts // each has If-None-Match
		return awsConfig(url, patientClient(t, p))
	}
	ours := contest(t, writes, transport, func(client *s3.Client, key, body string) sursa.Outcome {
		return sursa.OutcomeOf(interop.PutIfAbsent(t.Context(), client, bucket, key, []byte(body), time.Second))
	})
	unsettled := contest(t, writes, transport, func(client *s3.Client, key, body string) sursa.Outcome {
		return sursa.OutcomeOf(sursa.Track(t.Context(), func(ctx context.Context) error { return conditionalPut(ctx, client, key, body) }))
	})
	control := contest(t, writes, awsAlone, func(client *s3.Client, key, body string) sursa.Outcome {
		return believed(conditionalPut(t.Context(), client, key, body))
	})
	t.Logf("%d writes: with Settle %+v, with Track alone %+v, and the AWS SDK alone %+v", writes, ours, unsettled, control)
	expect.Equal(t, "with Settle", ours, tally{stored: writes - rivalFirst - neverArrive})
	expect.Between(t, "unknown with Track alone", unsettled.unknown, 1, writes)
	// It takes the 412 for a failure after each of its 4 lost replies, and each of 16 sign-in pages for a success.
	expect.Equal(t, "the AWS SDK alone", control, tally{stored: 12, wrong: 4 + 16})
}
