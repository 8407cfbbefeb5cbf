package sursa

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// exchange watches one attempt: whether it reached a connection, and whether it ran out of time.
type exchange struct {
	caller  context.Context
	timeout time.Duration
	redact  func(string) string
	timer   *time.Timer
	trace   httptrace.ClientTrace

	timedOut    atomic.Bool
	dialed      atomic.Bool  // the transport asked for a connection
	connections atomic.Int32 // it got this many, and each is a send
}

func (x *exchange) traced(ctx context.Context) context.Context {
	x.trace.GetConn = func(string) { x.dialed.Store(true) }
	x.trace.GotConn = func(httptrace.GotConnInfo) { x.connections.Add(1) }
	return httptrace.WithClientTrace(ctx, &x.trace)
}

// failed gives the verdict on an attempt that got no reply.
func (x *exchange) failed(err error) verdict {
	v := x.cut(unifyCertificateError(err))
	// A transport that calls no trace hooks proves nothing.
	if x.dialed.Load() && x.connections.Load() == 0 {
		v.outcome = OutcomeNotApplied
	}
	if errors.As(v.fault, new(*tls.CertificateVerificationError)) {
		v.action = ActionFail
	}
	return v
}

// cut gives the verdict on an attempt that err ended before its reply was whole.
func (x *exchange) cut(err error) verdict {
	switch {
	case x.caller.Err() != nil:
		err = interruption{contextError(x.caller)}
	case x.timedOut.Load():
		err = fmt.Errorf("%w after %v", ErrAttemptTimeout, x.timeout)
	default:
		err = &transportError{err: err, text: x.redact(err.Error())}
	}
	return verdict{fault: err, action: ActionRetry, outcome: OutcomeUnknown}
}

// unifyCertificateError wraps crypto/x509's verification errors as crypto/tls
// does. A tls.Config with its own verification returns them bare.
func unifyCertificateError(err error) error {
	fromX509 := errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.HostnameError)) ||
		errors.As(err, new(x509.CertificateInvalidError))
	if fromX509 && !errors.As(err, new(*tls.CertificateVerificationError)) {
		return &tls.CertificateVerificationError{Err: err}
	}
	return err
}

// transportError matches what the transport's error matches, except for the
// context errors: net/http's own timeouts claim those while the caller's lives.
type transportError struct {
	err  error
	text string
}

func (e *transportError) Error() string      { return e.text }
func (e *transportError) As(target any) bool { return errors.As(e.err, target) }

func (e *transportError) Is(target error) bool {
	return target != context.DeadlineExceeded && target != context.Canceled && errors.Is(e.err, target)
}
