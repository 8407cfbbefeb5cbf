// Package sursariver is an outbox: it queues writes in your database, so that
// they are sent even if your process crashes. It is built on the job queue
// [River].
//
// Insert [Args] with River's InsertTx, in the same transaction as your own
// changes. The idempotency key and the body are fixed at that moment. A
// [Worker] then sends the write, and uses that key and body however often it
// has to try.
//
// Jobs are sent in any order, unless they share a Sequence, as those of one card do. [StatusOf] says
// what has happened to a job. [Failed] lists those that have failed, and
// [Redrive] queues one again.
//
// [River]: https://riverqueue.com
package sursariver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

const (
	kind          = "sursa_write"
	maxRuns       = 100
	jsonType      = "application/json"
	maxNameLength = 1000 // keeps a sequence's name within what PostgreSQL can index
)

// Args is one queued write. It holds no API key and no address.
type Args struct {
	// Ref is your own name for the write, such as a row's ID. It is not sent.
	Ref    string `json:"ref"`
	Method string `json:"method"`
	Path   string `json:"path"`
	// Key is the idempotency key. NewArgs makes a random one. Replace it with a
	// derived key if the same write may be queued twice, which protects it only on
	// a route that takes a key. If the body carries the key, this must be that key.
	Key string `json:"key"`
	// Body may be empty. It is stored as base64, since a jsonb column would reorder
	// the keys of JSON, and the server would take that for another request.
	Body []byte `json:"body"`

	// ContentType describes Body. If it is empty, Body is JSON.
	ContentType string `json:"content_type,omitempty"`
	// Account is your own name for whose write this is, for [Worker.ClientFor]. It is
	// stored as it is, so it must not be a secret.
	Account string `json:"account,omitempty"`
	// Sequence puts the job in order. Jobs with the same Account and Sequence are sent
	// one at a time, in the order of their IDs. That order is certain only between jobs
	// whose inserting transactions did not overlap. A River hook that rewrites the stored
	// args must leave "account" and "sequence" as they are, or the job fails unsent.
	Sequence string `json:"sequence,omitempty"`
}

// NewArgs returns a job for any write, with a new idempotency key and the
// encoded body. The method, path and in are the same as for [sursa.Client.Do],
// except that the body cannot be a [sursa.Upload]. A [sursa.RawBody] with no
// content type is sent as application/octet-stream. The errors match
// [sursa.ErrInvalidArgument].
func NewArgs(ref, method, path string, in any) (Args, error) {
	body, err := sursa.JSONBody(in)
	switch {
	case err != nil:
		return Args{}, err
	case !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method):
		return Args{}, invalid("the method is %q: use POST, PUT, PATCH or DELETE", method)
	case !isPath(path):
		return Args{}, invalid(`the path is %q: start it with "/", and pass each ID in it through url.PathEscape; no ID may be empty, "." or ".."`, path)
	case !isStorable(ref):
		return Args{}, invalid("the ref is %q, which a database cannot store: use UTF-8 with no NUL", ref)
	}
	args := Args{Ref: ref, Method: method, Path: path, Key: sursa.NewIdempotencyKey(), Body: body.Data}
	if args.ContentType = body.ContentType; body.ContentType == jsonType {
		args.ContentType = ""
	} else if body.ContentType == "" && len(body.Data) > 0 {
		args.ContentType = "application/octet-stream"
	}
	return args, nil
}

func (a Args) body() sursa.RawBody {
	if len(a.Body) == 0 {
		return sursa.RawBody{ContentType: a.ContentType}
	}
	return sursa.RawBody{ContentType: cmp.Or(a.ContentType, jsonType), Data: a.Body}
}

// isPath catches, while the caller can still be told, a path that no client would send.
func isPath(path string) bool {
	route, _, _ := strings.Cut(path, "?")
	u, err := url.ParseRequestURI(route)
	return err == nil && u.EscapedPath() == route && strings.HasPrefix(route, "/") && !strings.Contains(route, "//") &&
		!slices.ContainsFunc(strings.Split(strings.ReplaceAll(strings.ToLower(route), "%2e", "."), "/"), func(s string) bool { return s == "." || s == ".." }) &&
		!strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' })
}

// route is the path without its query.
func (a Args) route() string {
	path, _, _ := strings.Cut(a.Path, "?")
	return path
}

// Kind implements [river.JobArgs].
func (Args) Kind() string { return kind }

// InsertOpts gives a job 100 runs. With the waits of [Worker.NextRetry], those
// last about two days, so an outage does not end a job before its idempotency
// key has expired.
func (Args) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: maxRuns} }

// plainArgs is Args without its methods.
type plainArgs Args

// MarshalJSON returns the form in which River stores a job. It refuses an Account or
// a Sequence that a database could not hold, with an error that matches [sursa.ErrInvalidArgument].
func (a Args) MarshalJSON() ([]byte, error) {
	if err := cmp.Or(checkName("Account", a.Account), checkName("Sequence", a.Sequence), checkName("ContentType", a.ContentType)); err != nil {
		return nil, err
	}
	return json.Marshal(plainArgs(a))
}

func checkName(field, value string) error {
	if !isStorable(value) || len(value) > maxNameLength {
		return invalid("the %s is %.40q, which a database cannot store: use up to %d bytes of UTF-8, with no NUL", field, value, maxNameLength)
	}
	return nil
}

func isStorable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// UnmarshalJSON reads a job as any release has stored it. Some stored the body inside an object.
func (a *Args) UnmarshalJSON(data []byte) error {
	stored := struct {
		*plainArgs
		Body json.RawMessage `json:"body"`
	}{plainArgs: (*plainArgs)(a)}
	if err := json.Unmarshal(data, &stored); err != nil || stored.Body == nil {
		return err
	}
	if bytes.HasPrefix(stored.Body, []byte("{")) {
		return json.Unmarshal(stored.Body, &struct{ Base64 *[]byte }{&a.Body})
	}
	return json.Unmarshal(stored.Body, &a.Body)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("sursariver: %w: %s", sursa.ErrInvalidArgument, fmt.Sprintf(format, args...))
}
