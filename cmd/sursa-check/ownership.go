package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
)

// maxPages bounds every walk through a list, which may be huge or may never end.
const maxPages = 20

// attempt is a call that may have created an object.
type attempt struct {
	name     string
	id       string // what the reply claimed, which may be wrong
	attempts int
	err      error
	wrongID  bool
}

func (a *attempt) usable() bool { return a.err == nil && !a.wrongID }

// make records each create for the cleanup. Ctrl-C does not cut a create short,
// because the object could then appear after the cleanup had looked for it.
func (r *resource) make(ctx context.Context, create maker, name string, opts ...sursa.CallOption) (written, error) {
	if err := ctx.Err(); err != nil {
		return written{}, err
	}
	w, err := create(context.WithoutCancel(ctx), name, opts...)
	a := &attempt{name: name, attempts: r.last.Attempts, err: err}
	if r.last.StatusCode/100 == 2 {
		a.id = looseID(decode(r.last.Body), r.noun)
	}
	r.made = append(r.made, a)
	return w, err
}

// inventory is what a walk through a list found.
type inventory struct {
	marked   map[string]string // the JSON of this run's objects, by ID
	nameless int               // how many more of them have no ID that can be trusted
	complete bool
}

// walk looks for this run's mark in the raw pages, so it works even if the SDK cannot decode them.
func (r *resource) walk(ctx context.Context) inventory {
	found := inventory{marked: map[string]string{}}
	foreign, seen := map[string]bool{"": true}, map[string]bool{}
	cursor, limit := "", 100
	for range maxPages {
		p, err := r.list(ctx, cursor, limit)
		if isRejection(err) && limit != 0 {
			limit = 0
			continue
		}
		items, next, ok := loosePage(r.last.Body)
		if !ok || r.last.StatusCode/100 != 2 {
			break
		}
		for _, item := range items {
			if id, text := looseID(item, r.noun), encode(item); strings.Contains(text, r.mark) {
				found.marked[id] = text
			} else {
				foreign[id] = true
			}
		}
		// A full page with no cursor may have one that was not recognised.
		if found.complete = next == "" && len(items) != limit && p.refused == nil; next == "" || seen[next] {
			break
		}
		cursor, seen[next] = next, true
	}
	all := len(found.marked)
	maps.DeleteFunc(found.marked, func(id, _ string) bool { return foreign[id] })
	found.nameless = all - len(found.marked)
	return found
}

// sighting is what reading an ID showed.
type sighting int

const (
	unknown sighting = iota
	missing
	ours
	theirs
)

// look reads an ID, to see whether its object has the given text in it.
func (r *resource) look(ctx context.Context, id, text string) sighting {
	if id == "" || r.getFails {
		return unknown
	}
	_, err := r.get(ctx, id)
	switch {
	case isNotFound(err):
		return missing
	case err != nil && !errors.Is(err, sursa.ErrUnexpectedResponse), looseID(decode(r.last.Body), r.noun) != id:
		return unknown
	case strings.Contains(string(r.last.Body), text):
		return ours
	}
	return theirs
}

// locate returns the ID of the object with this name, or "". The ID in a reply
// is not enough to change or delete by, since it could be that of another object.
func (r *resource) locate(ctx context.Context, name, claimed string) string {
	if r.look(ctx, claimed, name) == ours {
		return claimed
	}
	found := r.walk(ctx)
	for _, id := range append([]string{claimed}, slices.Sorted(maps.Keys(found.marked))...) {
		if strings.Contains(found.marked[id], name) && r.trusts(ctx, found, id) {
			return id
		}
	}
	return ""
}

// trusts reports whether a listed ID is this run's. The unread part of a list could give it to another object.
func (r *resource) trusts(ctx context.Context, found inventory, id string) bool {
	return found.complete || r.look(ctx, id, r.mark) != theirs
}
