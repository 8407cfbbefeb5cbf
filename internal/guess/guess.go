// Package guess notices a reply which shows that the SDK has guessed wrong at the shape of
// Sursa's API, and would otherwise lose data with no error. Its errors give the names of
// what came, and never a value, which could be a secret or a customer's content.
package guess

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sursa-go/sursa/internal/jsonbody"
)

// These are the wrong guesses that leave the rest of a reply usable.
var (
	ErrNoCursor = errors.New(`it has no "next_cursor"`)
	ErrNoSecret = errors.New(`it has no "secret"`)
	ErrBlankHit = errors.New(`it has no "card_id", "title", "snippet" or "score"`)
)

const advice = "run sursa-check to see which of the SDK's assumptions is wrong"

// Reply is a reply that has been decoded, or one of its items.
type Reply struct {
	Body   []byte // valid JSON
	Header http.Header
	Query  string // of the request

	isItem bool
	index  int
}

// Item returns one of the reply's "items". It is looked for only if an error has to describe it.
func (r Reply) Item(index int) Reply {
	r.isItem, r.index = true, index
	return r
}

// Require returns an error unless a field is present.
func (r Reply) Require(field string, present bool) error {
	if present {
		return nil
	}
	return r.Wrong(fmt.Errorf("it has no %q", field))
}

// Wrong adds the names of the reply's members to a problem, and says what to do.
func (r Reply) Wrong(problem error) error {
	var members names
	for name := range jsonbody.Members(r.object()) {
		if members.add(name); members.hasMore {
			break
		}
	}
	if members.quoted == nil {
		return fmt.Errorf("%w (it has no members; %s)", problem, advice)
	}
	return fmt.Errorf("%w (its members are %v; %s)", problem, members, advice)
}

func (r Reply) object() []byte {
	if !r.isItem {
		return r.Body
	}
	var items []byte
	for name, value := range jsonbody.Members(r.Body) {
		if bytes.EqualFold(name, []byte("items")) { // as encoding/json matches it
			items = value
		}
	}
	index := 0
	for item := range jsonbody.Elements(items) {
		if index == r.index {
			return item
		}
		index++
	}
	return nil
}

// UnknownEvents collects the types of a chat's events that the SDK does not know. Its zero value is ready to use.
type UnknownEvents struct{ types names }

// Add notes an event that had data.
func (u *UnknownEvents) Add(eventType string) { u.types.add([]byte(eventType)) }

// CheckNoText is for a chat that has ended with no text, and is given the data of its last event.
// It returns an error if the text may have been in the unknown events.
func (u *UnknownEvents) CheckNoText(done []byte) error {
	if u.types.quoted == nil {
		return nil
	}
	return &NoTextError{Done: done, types: u.types}
}

// NoTextError is a chat that ended with no text, after events that the SDK does not know.
type NoTextError struct {
	Done  []byte // the data of the last event, which sursa-check goes on to check
	types names
}

func (e *NoTextError) Error() string {
	return fmt.Sprintf("the answer has no text, which may be in the events that the SDK does not know (their types are %v; %s); Chat.Stream delivers their Data", e.types, advice)
}

// The server chooses the names, so an error shows only so many, and so much of each.
const (
	maxNames    = 12
	maxNameSize = 40
)

// names is a list of distinct names for an error.
type names struct {
	quoted  []string
	hasMore bool
}

func (n *names) add(name []byte) {
	if n.hasMore {
		return
	}
	switch quoted := quote(name); {
	case slices.Contains(n.quoted, quoted):
	case len(n.quoted) == maxNames:
		n.hasMore = true
	default:
		n.quoted = append(n.quoted, quoted)
	}
}

func (n names) String() string {
	if n.hasMore {
		return strings.Join(n.quoted, ", ") + " and more"
	}
	return strings.Join(n.quoted, ", ")
}

func quote(name []byte) string {
	if len(name) > maxNameSize {
		return strconv.Quote(strings.ToValidUTF8(string(name[:maxNameSize]), "") + "…")
	}
	return strconv.Quote(string(name))
}
