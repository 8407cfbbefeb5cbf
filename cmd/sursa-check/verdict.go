package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
)

type verdict string

const (
	passed  verdict = "ok"
	failed  verdict = "FAIL"
	skipped verdict = "skip"
)

// skip is the reason why a check could not decide.
type skip string

func (s skip) Error() string { return string(s) }

// mismatch is a reply that contradicts an assumption.
type mismatch struct{ expected, got, requestID string }

func (m *mismatch) Error() string { return "expected " + m.expected + "; got " + m.got }

// fail blames the latest reply.
func (c *checker) fail(expected, got string) error { return &mismatch{expected, got, c.last.RequestID} }

func (c *checker) report(check check, err error) {
	v, text := c.judge(check, err)
	c.verdicts[check.name] = v
	c.out.line(fmt.Sprintf("%-4s %s: %s.", v, check.name, text))
}

func (c *checker) judge(check check, err error) (verdict, string) {
	if err == nil {
		return passed, check.claim
	}
	if reason, ok := errors.AsType[skip](err); ok {
		return skipped, string(reason)
	}
	if errors.Is(err, sursa.ErrPaymentRequired) || errors.Is(err, sursa.ErrForbidden) || errors.Is(err, sursa.ErrRateLimited) {
		return skipped, "the key's permissions or limits do not allow it (" + c.describe(err) + ")"
	}
	m, ok := errors.AsType[*mismatch](err)
	if !ok {
		m = &mismatch{"that " + check.claim, c.describe(err), c.last.RequestID}
	}
	return failed, fmt.Sprintf("%v; request ID %s; workaround: %s", m, cmp.Or(c.out.clip(m.requestID), "none"), check.workaround)
}

// describe says how the latest call ended. It leaves out the server's message
// and body, which could quote a secret or the customer's content.
func (c *checker) describe(err error) string {
	if e, ok := errors.AsType[*sursa.APIError](err); ok {
		text := fmt.Sprintf("%d %s", e.StatusCode, cmp.Or(c.out.clip(string(e.Code)), http.StatusText(e.StatusCode)))
		for _, field := range e.Fields[:min(len(e.Fields), 5)] {
			text += " [" + c.out.clip(field.Path+" "+field.Type) + "]"
		}
		return text
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("a reply whose %q is not of type %v", c.out.clip(e.Field), e.Type)
	}
	switch {
	case err == nil:
		return fmt.Sprintf("a %d and no error", c.last.StatusCode)
	case errors.Is(err, context.DeadlineExceeded):
		return "no complete reply in time"
	case errors.Is(err, sursa.ErrUnexpectedResponse):
		return fmt.Sprintf("a %d that the SDK cannot use, with %s", c.last.StatusCode, c.shape(c.last.Body))
	}
	if e, ok := errors.AsType[*sursa.CallError](err); ok {
		err = e.Err
	}
	return "no complete reply (" + c.out.clip(err.Error()) + ")"
}

// shape names the fields of a body, and shows none of their values.
func (c *checker) shape(body []byte) string {
	names := fieldNames(decode(body))
	if len(names) == 0 {
		return "no JSON fields"
	}
	return "the fields " + c.out.clip(strings.Join(names, ", "))
}

// isRejection reports whether a route exists but did not like the request.
func isRejection(err error) bool {
	return errors.Is(err, sursa.ErrBadRequest) || errors.Is(err, sursa.ErrUnprocessable)
}
