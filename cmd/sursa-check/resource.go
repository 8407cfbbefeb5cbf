package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/guess"
)

// fields maps the names of an object's fields to their values as JSON.
type fields map[string]string

// present stands for a value that the server chooses, such as a time.
const present = "a value"

func presence(isSet bool) string {
	if isSet {
		return present
	}
	return "nothing usable"
}

// object is a card or a webhook, as the SDK decoded it.
type object struct {
	id     string
	fields fields
}

type page struct {
	items  []object
	cursor string
	// refused is set if the SDK found signs of another page, and no cursor. Only the paging check fails for that.
	refused error
}

// written is what a write sent, and what came back.
type written struct {
	sent fields
	got  object
}

// maker creates an object that has the name in its content.
type maker func(ctx context.Context, name string, opts ...sursa.CallOption) (written, error)

// updater changes some fields of an object to values that have the name in them.
type updater func(ctx context.Context, id, name string, opts ...sursa.CallOption) (written, error)

// resource is what cards and webhooks have in common.
type resource struct {
	*checker
	noun    string
	chosen  fields    // the fields that the server fills in
	makers  []maker   // the first is the create route, and the others are fallbacks
	updates []updater // together they change every field, and the first changes a text
	get     func(ctx context.Context, id string) (object, error)
	list    func(ctx context.Context, cursor string, limit int) (page, error)
	delete  func(ctx context.Context, id string, opts ...sursa.CallOption) error

	made     []*attempt
	own      []object // made for checks that only read; they are never changed
	readable fields   // the fields that get is known to return
	getFails bool     // get does not return an object that exists
}

// compare checks the wanted fields of an object in the latest reply.
func (r *resource) compare(where string, want fields, got object) error {
	var expected, came []string
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if value := got.fields[name]; value != want[name] {
			expected = append(expected, name+" = "+r.show(want[name], "the listed value"))
			came = append(came, name+" = "+r.show(value, "another value"))
		}
	}
	if expected == nil {
		return nil
	}
	return r.fail(strings.Join(expected, ", ")+" "+where, strings.Join(came, ", ")+", in a reply with "+r.shape(r.last.Body))
}

// show returns a value only if it cannot be the customer's content.
func (r *resource) show(value, otherwise string) string {
	harmless := []string{present, presence(false), `""`, "null", "[]", "{}", "true", "false", encode(firstEvents()), encode(laterEvents())}
	if strings.Contains(value, r.mark) || slices.Contains(harmless, value) {
		return r.out.clip(value)
	}
	return otherwise
}

func merged(base, changes fields) fields {
	all := fields{}
	maps.Copy(all, base)
	maps.Copy(all, changes)
	return all
}

// agreed returns the fields that are the same in both.
func agreed(a, b fields) fields {
	same := maps.Clone(a)
	maps.DeleteFunc(same, func(name, value string) bool { return b[name] != value })
	return same
}

// salvage decodes the latest reply if the SDK refused it for just this wrong guess.
// One check reports the guess, and the others go on with the rest of the reply.
func salvage[T any](c *checker, value *T, err, wrongGuess error) (*T, error) {
	if !errors.Is(err, wrongGuess) {
		return value, err
	}
	value = new(T)
	return value, json.Unmarshal(content.TrimByteOrderMark(c.last.Body), value)
}

// pageRefusal returns the failure of the paging check, if that is what the error of a list comes to.
func (c *checker) pageRefusal(err error) error {
	if !errors.Is(err, guess.ErrNoCursor) {
		return nil
	}
	return c.fail("a next_cursor on a page that shows, in its fields or its Link header, that more follow", "none, on a page with "+c.shape(c.last.Body))
}

func isNotFound(err error) bool {
	return errors.Is(err, sursa.ErrNotFound) || errors.Is(err, sursa.ErrGone)
}
