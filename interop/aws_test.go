package interop_test

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/interop"
	"github.com/sursa-go/sursa/protocols"
)

// What happens to a write in the first run, by its number.
const (
	undisturbed       = iota
	replyLost         // once
	replyCut          // once
	neverArrives      // the first request gets a sign-in page
	everyReplyLost    // for as many attempts as a call has
	crashAfterSuccess // the process ends before it has noted the result
	fates
)

func restartFaults(write, n int) fault {
	switch fate := write % fates; {
	case fate == replyLost && n == 0, fate == everyReplyLost && n < attempts:
		return lost
	case fate == replyCut && n == 0:
		return cut
	case fate == neverArrives && n == 0:
		return signIn
	}
	return none
}

// process starts an application, which has a client of its own, and returns its way to make a write.
type process func(url string, connect func(aws.Config) create) (send func(write int) sursa.Outcome)

// underTransport's processes share nothing but their journal.
func underTransport(t *testing.T, protocol func(url string) sursa.Protocol) process {
	receipts := journal{}
	return func(url string, connect func(aws.Config) create) func(int) sursa.Outcome {
		create := connect(awsConfig(url, patientClient(t, protocol(url))))
		return func(write int) sursa.Outcome { return sursa.OutcomeOf(receipts.track(t, create, write)) }
	}
}

func withoutSDK(t *testing.T, config func(url string) aws.Config) process {
	return func(url string, connect func(aws.Config) create) func(int) sursa.Outcome {
		create := connect(config(url))
		return func(write int) sursa.Outcome { return believed(create(t.Context(), write)) }
	}
}

func recipe(url string) sursa.Protocol { return interop.AWS(url, "shop") }

func noRetries(url string) aws.Config { return awsConfig(url, plainClient()) }

// moto is the address of a running moto.
type moto string

func (m moto) direct() aws.Config { return noRetries("http://" + string(m)) }

// once makes each write once, in one process.
func (m moto) once(t *testing.T, service awsService, writes int, plan faultPlan, start process) tally {
	store, told := service(t, m.direct()), make([]sursa.Outcome, writes)
	send := start(startFaultyProxy(t, string(m), plan), store.connect)
	for i := range told {
		told[i] = send(i)
	}
	return tallyOf(told, store.stored())
}

// throughRestart has a second process make each write that the first did not note as applied.
func (m moto) throughRestart(t *testing.T, service awsService, writes int, start process) tally {
	return m.once(t, service, writes, restartFaults, func(url string, connect func(aws.Config) create) func(int) sursa.Outcome {
		first, second := start(url, connect), start(url, connect)
		return func(write int) sursa.Outcome {
			if first(write) == sursa.OutcomeApplied && write%fates != crashAfterSuccess {
				return sursa.OutcomeApplied
			}
			return second(write)
		}
	})
}

// The cases share one moto, since it takes seconds to start.
func TestAWS(t *testing.T) {
	m := moto(startMoto(t))
	t.Run("no write is stored twice through a restart", m.testRestart)
	t.Run("already created is applied", m.testAlreadyCreated)
	t.Run("a read is retried and is not the write", m.testRead)
	t.Run("a throttled write is retried with no key", m.testThrottling)
}

func (m moto) testRestart(t *testing.T) {
	const each, writes = 5, 5 * fates
	for name, r := range map[string]struct {
		service awsService
		want    tally
	}{
		"Secrets Manager": {secretVersions, tally{stored: writes}},
		"SQS FIFO":        {fifoQueue, tally{stored: writes}},
		"EFS":             {fileSystems, tally{stored: writes}},
		// With no key nothing in doubt is sent again, not even the message that never arrived.
		"standard SQS": {standardQueue, tally{stored: writes - each, unknown: writes - each}},
	} {
		t.Run(name, func(t *testing.T) {
			ours := m.throughRestart(t, r.service, writes, underTransport(t, recipe))
			control := m.throughRestart(t, r.service, writes, withoutSDK(t, awsAlone))
			t.Logf("%d writes: with the Transport %+v, and the AWS SDK alone %+v", writes, ours, control)
			expect.Equal(t, "with the Transport", ours, r.want)
			expect.Between(t, "duplicates of the AWS SDK alone", control.duplicates, each, writes*attempts)
		})
	}
}

func (m moto) testAlreadyCreated(t *testing.T) {
	const writes = 10
	ours := m.once(t, fileSystems, writes, firstReplyLost, underTransport(t, recipe))
	control := m.once(t, fileSystems, writes, firstReplyLost, withoutSDK(t, awsAlone))
	t.Logf("%d writes: with the Transport %+v, and the AWS SDK alone %+v", writes, ours, control)
	expect.Equal(t, "with the Transport", ours, tally{stored: writes})
	expect.Equal(t, "the AWS SDK alone", control, tally{stored: writes, wrong: writes})
}

// The AWS SDK's retries would duplicate a standard SQS message, so the control has them off, and loses the read.
func (m moto) testRead(t *testing.T) {
	const writes = 10
	for i := range writes {
		_, err := secretsmanager.NewFromConfig(m.direct()).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new(ref(i)), SecretString: new("value")})
		noError(t, err)
	}
	readThenSend := func(t *testing.T, direct aws.Config) awsStore {
		messages := standardQueue(t, direct)
		return awsStore{stored: messages.stored, connect: func(cfg aws.Config) create {
			secrets, send := secretsmanager.NewFromConfig(cfg), messages.connect(cfg)
			return func(ctx context.Context, write int) error {
				if _, err := secrets.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new(ref(write))}); err != nil {
					return err
				}
				return send(ctx, write)
			}
		}}
	}
	// The read is the first request that has the write's ref, so the lost reply is the read's.
	ours := m.once(t, readThenSend, writes, firstReplyLost, underTransport(t, recipe))
	undescribed := m.once(t, readThenSend, writes, firstReplyLost, underTransport(t, protocols.NoKeys))
	control := m.once(t, readThenSend, writes, firstReplyLost, withoutSDK(t, noRetries))
	t.Logf("%d writes: with the Transport %+v, with no Describe %+v, and the AWS SDK with no retries %+v", writes, ours, undescribed, control)
	expect.Equal(t, "with the Transport", ours, tally{stored: writes})
	expect.Equal(t, "with no Describe", undescribed, tally{unknown: writes})
	expect.Equal(t, "the AWS SDK with no retries", control, tally{})
}

func (m moto) testThrottling(t *testing.T) {
	const writes = 3
	plan := func(_, n int) fault {
		if n == 0 {
			return rateExceeded
		}
		return none
	}
	ours := m.once(t, standardQueue, writes, plan, underTransport(t, recipe))
	control := m.once(t, standardQueue, writes, plan, withoutSDK(t, noRetries))
	t.Logf("%d writes: with the Transport %+v, and the AWS SDK with no retries %+v", writes, ours, control)
	expect.Equal(t, "with the Transport", ours, tally{stored: writes})
	expect.Equal(t, "the AWS SDK with no retries", control, tally{})
}
