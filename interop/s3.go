package interop

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sursa-go/sursa"
)

// PutIfAbsent creates an object, unless another writer has. The client must use
// a Transport. The lag is the longest that a request can take to reach S3 and
// be stored.
//
// After a lost reply the object exists, whether our write or a rival's came
// first. A mark in its metadata tells them apart. The PUT is conditional, so the
// protocol may call it Repeatable, which has it retried if it never arrived.
func PutIfAbsent(ctx context.Context, client *s3.Client, bucket, key string, body []byte, lag time.Duration) error {
	mark := sursa.NewIdempotencyKey()
	err := sursa.Track(ctx, func(ctx context.Context) error {
		_, err := client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &bucket, Key: &key, Body: bytes.NewReader(body),
			IfNoneMatch: new("*"), Metadata: map[string]string{"mark": mark},
		})
		return err
	})
	// The look-up has a deadline of its own, since the write's may have passed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lag+time.Minute)
	defer cancel()
	return sursa.Settle(ctx, err, sursa.Lookup{Lag: lag, Find: func(ctx context.Context) (bool, error) {
		head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key})
		if errors.As(err, new(*types.NotFound)) {
			return false, nil
		}
		return err == nil && head.Metadata["mark"] == mark, err
	}})
}
