package sursaotel

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.38.0"

	"github.com/sursa-go/sursa"
)

const (
	operationKey   attribute.Key = "sursa.operation"
	outcomeKey     attribute.Key = "sursa.outcome"
	retryableKey   attribute.Key = "sursa.retryable"
	attemptsKey    attribute.Key = "sursa.attempts"
	replayedKey    attribute.Key = "sursa.replayed"
	requestIDKey   attribute.Key = "sursa.request_id"
	idempotencyKey attribute.Key = "sursa.idempotency_key"
	durationKey    attribute.Key = "sursa.attempt.duration"
	pacedKey       attribute.Key = "sursa.attempt.paced"
	waitKey        attribute.Key = "sursa.attempt.wait"
	waitReasonKey  attribute.Key = "sursa.wait.reason"
)

// other is the conventions' value for what would have too many values.
const other = "_OTHER"

func method(call sursa.Call) string {
	switch call.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodConnect, http.MethodTrace, "QUERY":
		return call.Method
	default:
		return other
	}
}

// spanName is "{method} {target}", where the target may not be the path.
func spanName(call sursa.Call) string {
	switch {
	case method(call) == other:
		return "HTTP"
	case call.Operation == "Do", call.Operation == "Transport":
		return call.Method
	default:
		return call.Method + " " + call.Operation
	}
}

// startAttributes adds to a call's labels what has too many values for a metric.
func startAttributes(call sursa.Call) []attribute.KeyValue {
	attributes := append(callLabels(call), semconv.URLFull(call.BaseURL+call.Path))
	if method(call) == other {
		attributes = append(attributes, semconv.HTTPRequestMethodOriginal(call.Method))
	}
	return attributes
}

func callLabels(call sursa.Call) []attribute.KeyValue {
	return append(serverLabels(call.BaseURL), semconv.HTTPRequestMethodKey.String(method(call)), operationKey.String(call.Operation))
}

func serverLabels(baseURL string) []attribute.KeyValue {
	u, err := url.Parse(baseURL)
	if err != nil {
		return nil
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[u.Scheme]
	}
	return []attribute.KeyValue{semconv.ServerAddress(u.Hostname()), semconv.ServerPort(port)}
}

func resultLabels(status int, err error) (labels []attribute.KeyValue) {
	if status != 0 {
		labels = append(labels, semconv.HTTPResponseStatusCode(status))
	}
	if err != nil {
		labels = append(labels, semconv.ErrorTypeKey.String(errorType(status, err)))
	}
	return labels
}

// lastFailure picks, from all that a call's error matches, what happened last.
func lastFailure(err, lastAttempt error) error {
	for _, afterwards := range []error{context.DeadlineExceeded, sursa.ErrKeyExpired} {
		if errors.Is(err, afterwards) {
			return afterwards
		}
	}
	if err == nil || lastAttempt == nil {
		return err
	}
	return lastAttempt
}

func errorType(status int, err error) string {
	switch {
	case errors.Is(err, sursa.ErrKeyExpired):
		return "key_expired"
	case errors.Is(err, sursa.ErrKeyScopeChanged):
		return "key_scope_changed"
	case errors.Is(err, sursa.ErrRequestChanged):
		return "request_changed"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, sursa.ErrAttemptTimeout):
		return "timeout"
	case status >= 300:
		return strconv.Itoa(status)
	case errors.Is(err, sursa.ErrInvalidArgument):
		return "invalid_argument"
	case errors.Is(err, sursa.ErrUnexpectedResponse):
		return "unexpected_response"
	default:
		return networkErrorType(err)
	}
}

func networkErrorType(err error) string {
	var failed *net.OpError
	switch {
	case errors.As(err, new(*net.DNSError)):
		return "name_not_resolved"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "server_certificate_invalid"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection_refused"
	case errors.As(err, &failed) && failed.Timeout():
		return "timeout"
	case failed != nil && (failed.Op == "dial" || failed.Op == "proxyconnect"):
		return "connection_failed"
	case failed != nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "connection_lost"
	default:
		return other
	}
}
