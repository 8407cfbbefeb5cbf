package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
)

// SetupFault returns nil unless err comes from how the client is set up, so that
// a retry would only meet it again. Then it returns err in the form that callers match.
func SetupFault(err error) error {
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return err
	}
	// A tls.Config with its own verification returns these bare.
	if errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.HostnameError)) ||
		errors.As(err, new(x509.CertificateInvalidError)) {
		return &tls.CertificateVerificationError{Err: err}
	}
	// The port does not speak TLS. Conn is set only if that shows in the very first record.
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(record.RecordHeader[:]) == "HTTP/" {
		return http.ErrSchemeMismatch // as http.Client reports it
	} else if ok && record.Conn != nil {
		return err
	}
	if errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(*net.AddrError)) || errors.As(err, new(*proxyRefusal)) {
		return err
	}
	return nil
}

// Error is a transport's error with its text replaced. It matches what that
// error matches, except for the context errors: net/http's own timeouts claim
// to be those while the caller's context is still alive.
type Error struct {
	err  error
	text string
}

// NewError returns err under another text.
func NewError(err error, text string) *Error { return &Error{err, text} }

// Error returns the text.
func (e *Error) Error() string { return e.text }

// As implements the interface that errors.As looks for.
func (e *Error) As(target any) bool { return errors.As(e.err, target) }

// Is implements the interface that errors.Is looks for.
func (e *Error) Is(target error) bool {
	return target != context.DeadlineExceeded && target != context.Canceled && errors.Is(e.err, target)
}
