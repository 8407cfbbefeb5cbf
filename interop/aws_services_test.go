package interop_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/efs"
	efstypes "github.com/aws/aws-sdk-go-v2/service/efs/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sursa-go/sursa"
)

// awsConfig has a new dummy access key, and the AWS SDK's retries off. It is written
// out, since the default one would look for real credentials.
func awsConfig(endpoint string, via *http.Client) aws.Config {
	credentials := aws.Credentials{AccessKeyID: rand.Text(), SecretAccessKey: "unused"}
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		HTTPClient:   via,
		Credentials:  aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil }),
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
	}
}

// awsAlone is the AWS SDK with nothing of ours, and with its usual three attempts. Only their waits and their quota are taken away.
func awsAlone(endpoint string) aws.Config {
	cfg := awsConfig(endpoint, plainClient())
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			o.RateLimiter = ratelimit.None
		})
	}
	return cfg
}

// token is the key of the Track. Outside one it is new for each call, like those that the AWS SDK makes for Secrets Manager and EFS.
func token(ctx context.Context) *string {
	if key := sursa.KeyFrom(ctx); key != "" {
		return &key
	}
	return new(sursa.NewIdempotencyKey())
}

// awsStore is an empty place in moto to write to.
type awsStore struct {
	connect func(aws.Config) create
	stored  func() []string
}

// awsService makes a store, by a configuration that reaches moto with no faults.
type awsService func(t *testing.T, direct aws.Config) awsStore

func secretVersions(t *testing.T, direct aws.Config) awsStore {
	admin, name := secretsmanager.NewFromConfig(direct), rand.Text()
	_, err := admin.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: new("first")})
	noError(t, err)
	return awsStore{
		connect: func(cfg aws.Config) create {
			client := secretsmanager.NewFromConfig(cfg)
			return func(ctx context.Context, write int) error {
				_, err := client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: new(ref(write)), ClientRequestToken: token(ctx)})
				return err
			}
		},
		stored: func() (refs []string) {
			list, err := admin.ListSecretVersionIds(t.Context(), &secretsmanager.ListSecretVersionIdsInput{SecretId: &name, IncludeDeprecated: new(true)})
			noError(t, err)
			for _, version := range list.Versions {
				value, err := admin.GetSecretValue(t.Context(), &secretsmanager.GetSecretValueInput{SecretId: &name, VersionId: version.VersionId})
				noError(t, err)
				refs = append(refs, *value.SecretString)
			}
			return refs
		},
	}
}

func fifoQueue(t *testing.T, direct aws.Config) awsStore {
	return queue(t, direct, &sqs.CreateQueueInput{QueueName: new(rand.Text() + ".fifo"), Attributes: map[string]string{"FifoQueue": "true"}})
}

func standardQueue(t *testing.T, direct aws.Config) awsStore {
	return queue(t, direct, &sqs.CreateQueueInput{QueueName: new(rand.Text())})
}

// queue gives every message a token. moto ignores it on a standard queue, so a protocol that trusted it there would make duplicates.
func queue(t *testing.T, direct aws.Config, in *sqs.CreateQueueInput) awsStore {
	admin := sqs.NewFromConfig(direct)
	created, err := admin.CreateQueue(t.Context(), in)
	noError(t, err)
	return awsStore{
		connect: func(cfg aws.Config) create {
			client := sqs.NewFromConfig(cfg)
			return func(ctx context.Context, write int) error {
				message := &sqs.SendMessageInput{QueueUrl: created.QueueUrl, MessageBody: new(ref(write)), MessageDeduplicationId: token(ctx)}
				if in.Attributes["FifoQueue"] == "true" {
					message.MessageGroupId = message.MessageBody
				}
				_, err := client.SendMessage(ctx, message)
				return err
			}
		},
		stored: func() []string { return drain(t, admin, created.QueueUrl) },
	}
}

// drain deletes what it has read, since a FIFO queue holds back the rest of a group until then.
func drain(t *testing.T, client *sqs.Client, queueURL *string) (bodies []string) {
	for range 100 {
		batch, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queueURL, MaxNumberOfMessages: 10})
		noError(t, err)
		if len(batch.Messages) == 0 {
			return bodies
		}
		for _, message := range batch.Messages {
			bodies = append(bodies, *message.Body)
			_, err := client.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: queueURL, ReceiptHandle: message.ReceiptHandle})
			noError(t, err)
		}
	}
	t.Fatalf("the queue is not empty after %d messages", len(bodies))
	return nil
}

func fileSystems(t *testing.T, direct aws.Config) awsStore {
	label := rand.Text() // it tells this store's file systems from the others in the account
	return awsStore{
		connect: func(cfg aws.Config) create {
			client := efs.NewFromConfig(cfg)
			return func(ctx context.Context, write int) error {
				_, err := client.CreateFileSystem(ctx, &efs.CreateFileSystemInput{CreationToken: token(ctx), Tags: []efstypes.Tag{{Key: &label, Value: new(ref(write))}}})
				return err
			}
		},
		stored: func() (refs []string) {
			list, err := efs.NewFromConfig(direct).DescribeFileSystems(t.Context(), &efs.DescribeFileSystemsInput{MaxItems: new(int32(1000))})
			noError(t, err)
			for _, system := range list.FileSystems {
				for _, tag := range system.Tags {
					if *tag.Key == label {
						refs = append(refs, *tag.Value)
					}
				}
			}
			return refs
		},
	}
}
