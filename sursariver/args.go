// Package sursariver is an outbox on [River]: writes that outlive the process.
//
// Insert [Args] with River's InsertTx, in the transaction that makes the write
// due. Any [Worker] then delivers it, under the key and the bytes that were fixed
// at that moment, however often it has to try. Jobs are not ordered.
//
// [River]: https://riverqueue.com
package sursariver

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

const jsonType = "application/json"

// Args is one queued write. It holds no API key and no address.
type Args struct {
	// Ref is your own name for the write, such as a row's ID. It is not sent.
	Ref    string `json:"ref"`
	Method string `json:"method"`
	Path   string `json:"path"`
	// Key is random. Set a derived one if the same write may be queued twice.
	Key string `json:"key"`
	// Body is JSON, or empty. It is stored as base64, since a jsonb column would
	// reorder its keys and the server would take it for another request.
	Body []byte `json:"body"`
}

// NewArgs fixes the key and the bytes of a write. The method, path and in are as
// for [sursa.Client.Do], except that the body must be JSON. Its errors match
// [sursa.ErrInvalidArgument].
func NewArgs(ref, method, path string, in any) (Args, error) {
	body, err := sursa.JSONBody(in)
	switch {
	case err != nil:
		return Args{}, err
	case len(body.Data) > 0 && body.ContentType != jsonType:
		return Args{}, invalid("a job has no place for the content type %q: queue only %s", body.ContentType, jsonType)
	case !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method):
		return Args{}, invalid("the method is %q: use POST, PUT, PATCH or DELETE", method)
	case !strings.HasPrefix(path, "/") || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' }):
		return Args{}, invalid(`the path is %q: start it with "/", and pass each ID in it through url.PathEscape`, path)
	case !utf8.ValidString(ref) || strings.Contains(ref, "\x00"):
		return Args{}, invalid("the ref is %q, which a database cannot store: use UTF-8 with no NUL", ref)
	}
	return Args{Ref: ref, Method: method, Path: path, Key: sursa.NewIdempotencyKey(), Body: body.Data}, nil
}

// CreateTextCard is [sursa.CardService.CreateText] as a job. The Body of its
// result's Response is the JSON of a [sursa.Card].
func CreateTextCard(ref string, req sursa.CreateTextCardRequest) (Args, error) {
	return NewArgs(ref, http.MethodPost, "/v1/cards/text", req)
}

// Kind implements [river.JobArgs].
func (Args) Kind() string { return "sursa_write" }

// InsertOpts gives a job 100 runs. At [Worker.NextRetry]'s pace they last about
// two days, so an outage ends a job only after its key has expired.
func (Args) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 100} }

func invalid(format string, args ...any) error {
	return fmt.Errorf("sursariver: %w: %s", sursa.ErrInvalidArgument, fmt.Sprintf(format, args...))
}
