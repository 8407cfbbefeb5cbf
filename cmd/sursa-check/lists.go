package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

func (r *resource) checkList(ctx context.Context) error {
	if r.stock(ctx, 1); len(r.own) == 0 {
		_, err := r.list(ctx, "", 0)
		return err
	}
	got, err := r.findListed(ctx, r.own[0].id)
	if err != nil {
		return err
	}
	want := r.own[0].fields
	if r.verdicts[r.noun+"s.get"] == failed && !r.getFails {
		want = r.readable // the others may never have been stored
	}
	return r.compare("in the list", want, got)
}

// unlimited returns the first page of a list that has enough objects to page through.
func (r *resource) unlimited(ctx context.Context) (page, error) {
	r.stock(ctx, 3)
	p, err := r.list(ctx, "", 0)
	switch {
	case err != nil:
		return p, skip("it depends on " + r.noun + "s.list, which did not pass")
	case len(p.items) < 2 && p.cursor == "":
		return p, skip("fewer than two " + r.noun + "s are listed")
	}
	return p, nil
}

func (r *resource) checkLimit(ctx context.Context) error {
	if _, err := r.unlimited(ctx); err != nil {
		return err
	}
	p, err := r.list(ctx, "", 1)
	if err == nil && len(p.items) != 1 {
		return r.fail("1 item for limit=1", fmt.Sprint(len(p.items), " items"))
	}
	return err
}

func (r *resource) checkPaging(ctx context.Context) error {
	all, err := r.unlimited(ctx)
	if err = cmp.Or(all.refused, err); err != nil {
		return err
	}
	limit := 1
	if r.verdicts[r.noun+"s.limit"] != passed {
		if limit = 0; all.cursor == "" {
			return skip("limit does not work, and the list has only one page without it")
		}
	}
	const pages = 6
	var paged []string
	var cursor string
	for range pages {
		p, err := r.list(ctx, cursor, limit)
		if err = cmp.Or(p.refused, err); err != nil {
			return err
		}
		for _, id := range ids(p) {
			if slices.Contains(paged, id) {
				return r.fail("new items after sending cursor", "an item of an earlier page")
			}
			paged = append(paged, id)
		}
		if p.cursor != "" && p.cursor == cursor {
			return r.fail("a new next_cursor, or none on the last page", "the cursor that was sent")
		}
		if cursor = p.cursor; cursor == "" {
			break
		}
	}

	want := ids(all)
	if cursor != "" {
		want = want[:min(len(want), pages)]
	}
	if !slices.ContainsFunc(want, func(id string) bool { return !slices.Contains(paged, id) }) {
		return nil
	}
	wrong := r.fail(fmt.Sprintf("next_cursor to lead through the first %d items", len(want)),
		fmt.Sprintf("%d of them at most, and a last page with %s", len(paged), r.shape(r.last.Body)))
	if again, err := r.list(ctx, "", 0); err == nil && !slices.Equal(ids(again), ids(all)) {
		return skip("the list changed while it was being read")
	}
	return wrong
}

func ids(p page) (all []string) {
	for _, o := range p.items {
		all = append(all, o.id)
	}
	return all
}

func sortedList(names []string) string {
	return strings.Join(slices.Sorted(slices.Values(names)), ", ")
}
