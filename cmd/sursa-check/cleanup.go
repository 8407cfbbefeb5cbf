package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
)

func (c *checker) cleanupCheck() check {
	return check{
		name: "cleanup", mode: writes, claim: "everything that this run made is gone",
		workaround: "delete by hand the cards and webhooks that have " + c.mark + " in them",
		run: func(ctx context.Context) error {
			// Webhooks go first, so that they are not told of the deleted cards.
			if left := append(c.webhooks.clean(ctx), c.cards.clean(ctx)...); len(left) > 0 {
				return c.fail("nothing left behind", strings.Join(left, ", "))
			}
			return nil
		},
	}
}

// clean deletes this run's objects, and describes those that are or may be left.
func (r *resource) clean(ctx context.Context) (left []string) {
	if len(r.made) == 0 {
		return nil
	}
	// Neither Ctrl-C nor a route of the other kind that hangs may use up this time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	before := r.walk(ctx)
	seen := map[string]sighting{}
	for id := range before.marked {
		if r.trusts(ctx, before, id) {
			seen[id] = ours
		}
	}
	for _, a := range r.made {
		if _, done := seen[a.id]; !done {
			seen[a.id] = r.look(ctx, a.id, r.mark)
		}
		if doubt := r.doubt(a, seen[a.id], before); doubt != "" && !slices.Contains(left, doubt) {
			left = append(left, doubt)
		}
	}

	deleted := map[string]bool{}
	for id, s := range seen {
		if s == ours {
			deleted[id] = r.delete(ctx, id) == nil
		}
	}
	after := r.walk(ctx)
	for id, accepted := range deleted {
		s := r.look(ctx, id, r.mark)
		unlisted := before.marked[id] != "" && after.complete
		if gone := s == missing || s == unknown && (unlisted || accepted && ctx.Err() == nil); !gone {
			after.marked[id] = ""
		}
	}
	for _, id := range slices.Sorted(maps.Keys(after.marked)) {
		left = append(left, r.noun+" "+r.out.clip(id))
	}
	if after.nameless > 0 {
		left = append(left, fmt.Sprintf("%ss whose IDs are missing or belong to others", r.noun))
	}
	return left
}

// doubt describes an object that a create may have made, and that the cleanup cannot find.
func (r *resource) doubt(a *attempt, s sighting, found inventory) string {
	description := "perhaps a " + r.noun + " named " + a.name
	if a.err != nil && sursa.OutcomeOf(a.err) == sursa.OutcomeNotApplied || errors.Is(a.err, sursa.ErrConflict) {
		return ""
	}
	for _, text := range found.marked {
		if strings.Contains(text, a.name) {
			return ""
		}
	}
	switch {
	case errors.Is(a.err, context.DeadlineExceeded):
		return description + " that the server is still making"
	case s == theirs && !a.wrongID && a.err == nil && found.nameless == 0:
		return description + " that does not show its name"
	case found.complete:
		return ""
	case s == ours || s == missing && a.usable():
		if a.attempts == 1 || r.verdicts["idempotency.replay"] == passed {
			return ""
		}
	}
	return description
}
