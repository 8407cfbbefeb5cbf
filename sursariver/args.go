// Package sursariver is an outbox on [River]: writes that outlive the process.
//
// Insert [Args] with River's InsertTx, in the transaction that makes the write
// due. Any [Worker] then delivers it, under the key and the bytes that were fixed
// at that moment, however often it has to try. Jobs are sent in any order, unless
// they share a Sequence. [StatusOf] says what has become of a job, and [Redrive]
// queues a failed one again.
//
// [River]: https://riverqueue.com
package sursariver

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
)

const (
	kind           = "sursa_write"
	maxRuns        = 100
	jsonType       = "application/json"
	createTextPath = "/v1/cards/text"
)

// Args is one queued write. It holds no API key and no address.
type Args struct {
	// Ref is your own name for the write, such as a row's ID. It is not sent.
	Ref    string `json:"ref"`
	Method string `json:"method"`
	Path   string `json:"path"`
	// Key is random. Set a derived one if the same write may be queued twice.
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
	// whose inserting transactions did not overlap.
	Sequence string `json:"sequence,omitempty"`
}

// NewArgs fixes the key and the bytes of a write. The method, path and in are as
// for [sursa.Client.Do], except that the body cannot be a [sursa.Upload]. A
// [sursa.RawBody] with no type is application/octet-stream. Its errors match
// [sursa.ErrInvalidArgument].
func NewArgs(ref, method, path string, in any) (Args, error) {
	body, err := sursa.JSONBody(in)
	switch {
	case err != nil:
		return Args{}, err
	case !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method):
		return Args{}, invalid("the method is %q: use POST, PUT, PATCH or DELETE", method)
	case !strings.HasPrefix(path, "/") || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' }):
		return Args{}, invalid(`the path is %q: start it with "/", and pass each ID in it through url.PathEscape`, path)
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

// CreateTextCard is [sursa.CardService.CreateText] as a job. The Body of its
// result's Response is the JSON of a [sursa.Card].
func CreateTextCard(ref string, req sursa.CreateTextCardRequest) (Args, error) {
	return NewArgs(ref, http.MethodPost, createTextPath, req)
}

// Kind implements [river.JobArgs].
func (Args) Kind() string { return kind }

// InsertOpts gives a job 100 runs. At [Worker.NextRetry]'s pace they last about
// two days, so an outage ends a job only after its key has expired.
func (Args) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: maxRuns} }

func invalid(format string, args ...any) error {
	return fmt.Errorf("sursariver: %w: %s", sursa.ErrInvalidArgument, fmt.Sprintf(format, args...))
}
