// Package cause joins the reasons for which a call failed into one error, whose
// text is one line.
package cause

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// list is like the result of errors.Join, on one line. It is used through a
// pointer, since errors must be comparable and slices are not.
type list []error

func (l *list) Unwrap() []error { return *l }

func (l *list) Error() string {
	var texts []string
	for _, err := range *l {
		if text := err.Error(); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "; ")
}

// Join returns an error that matches each of errs, or nil if all of them are nil.
func Join(errs ...error) error {
	switch errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) {
	case 0:
		return nil
	case 1:
		return errs[0]
	default:
		return new(list(slices.Clone(errs)))
	}
}

// Earlier marks what went wrong in an attempt before the last. It returns nil for nil.
func Earlier(err error) error {
	if err == nil {
		return nil
	}
	return &earlier{err}
}

type earlier struct{ err error }

func (e *earlier) Error() string { return "also: " + e.err.Error() }
func (e *earlier) Unwrap() error { return e.err }

// Reword returns err under another text. Join leaves out a text that is empty.
func Reword(err error, text string) error { return &reworded{err, text} }

type reworded struct {
	err  error
	text string
}

func (r *reworded) Error() string { return r.text }
func (r *reworded) Unwrap() error { return r.err }

// OfContext returns an error that matches ctx.Err(), and the cause that the caller gave, if any.
func OfContext(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return Join(err, cause)
}

// OneLine keeps text from a server or a user from forging a log line.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, text)
}

// Clip bounds what a server or a user adds to an error's text.
func Clip(text string) string {
	const limit = 300
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Hide returns err in a form that matches all that err does, except for target.
func Hide(err, target error) error { return &hiding{err, target} }

type hiding struct{ err, hidden error }

func (h *hiding) Error() string        { return h.err.Error() }
func (h *hiding) Is(target error) bool { return target != h.hidden && errors.Is(h.err, target) }
func (h *hiding) As(target any) bool   { return errors.As(h.err, target) }

// AnyRecent reports whether match is true of one of the errors that Join has joined, leaving out the earlier ones.
func AnyRecent(err error, match func(error) bool) bool {
	switch err := err.(type) { //nolint:errorlint // it walks the tree itself
	case nil, *earlier:
		return false
	case *list:
		return slices.ContainsFunc(*err, func(err error) bool { return AnyRecent(err, match) })
	default:
		return match(err)
	}
}

// ErrInvalidArgument is sursa.ErrInvalidArgument, which documents it.
var ErrInvalidArgument = errors.New("invalid argument")

// Invalid returns a bad argument as an error that matches ErrInvalidArgument. It returns nil for nil.
func Invalid(reason error) error {
	if reason == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrInvalidArgument, reason)
}

// Temporary marks a reason that could pass, so that a call which it stops may be made again later.
func Temporary(reason error) error { return &temporary{reason} }

type temporary struct{ error }

func (t *temporary) Unwrap() error { return t.error }

// IsTemporary reports whether err itself came from Temporary.
func IsTemporary(err error) bool {
	_, ok := err.(*temporary) //nolint:errorlint // an error that it wraps may be another call's
	return ok
}
