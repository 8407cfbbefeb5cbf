package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// fresh makes an object for a check to use. The result has only the fields that
// came back right, so that one wrong field is not blamed on every later check.
func (r *resource) fresh(ctx context.Context) (object, error) {
	for i, maker := range r.makers {
		if i == 0 && len(r.makers) > 1 && r.verdicts[r.noun+"s.create"] == failed && !r.made[0].usable() {
			continue
		}
		name := r.newName()
		w, err := r.make(ctx, maker, name)
		if err != nil {
			continue
		}
		if id := r.locate(ctx, name, w.got.id); id != "" {
			return object{id, agreed(merged(r.chosen, w.sent), w.got.fields)}, nil
		}
	}
	return object{}, skip("no " + r.noun + " could be made and found again to try it on")
}

// stock makes sure, with -write, that this run has n objects to read.
func (r *resource) stock(ctx context.Context, n int) {
	for r.write && len(r.own) < n {
		o, err := r.fresh(ctx)
		if err != nil {
			return // the account's own objects may still do
		}
		r.own = append(r.own, o)
	}
}

// sample returns an object to read: one of this run's, or else one of the account's.
func (r *resource) sample(ctx context.Context) (object, error) {
	if r.stock(ctx, 1); len(r.own) > 0 {
		return r.own[0], nil
	}
	p, err := r.list(ctx, "", 0)
	if err != nil || len(p.items) == 0 {
		return object{}, skip("there is no " + r.noun + " to read, since none was made or listed")
	}
	o := p.items[0]
	// A list may leave out what an object has, so an empty field proves nothing.
	maps.DeleteFunc(o.fields, func(_, value string) bool {
		return slices.Contains([]string{`""`, "null", "false", presence(false)}, value)
	})
	return o, nil
}

// verify checks the reply to a write, and then reads the object to see that the write took effect.
func (r *resource) verify(ctx context.Context, before object, w written) error {
	if before.id != w.got.id {
		return r.fail("the same "+r.noun+" in the reply", "one with another ID")
	}
	want := merged(before.fields, w.sent)
	if err := r.compare("in the reply", want, w.got); err != nil {
		return err
	}
	got, err := r.readBack(ctx, before.id)
	if err != nil {
		return err
	}
	if !r.getFails {
		maps.DeleteFunc(want, func(name, _ string) bool { return r.readable[name] == "" })
	}
	return r.compare("when it is read back", want, got)
}

// readBack falls back on the list if get is a wrong guess.
func (r *resource) readBack(ctx context.Context, id string) (object, error) {
	if !r.getFails {
		return r.get(ctx, id)
	}
	o, err := r.findListed(ctx, id)
	if err != nil || r.verdicts[r.noun+"s.list"] != passed {
		return o, skip(fmt.Sprintf("the reply was right, but the %s cannot be read back", r.noun))
	}
	return o, nil
}

// findListed pages through the list as the SDK decodes it. Whether paging works is another check's concern.
func (r *resource) findListed(ctx context.Context, id string) (object, error) {
	var cursor string
	for range maxPages {
		p, err := r.list(ctx, cursor, 0)
		if err != nil && cursor == "" {
			return object{}, err
		}
		if i := slices.IndexFunc(p.items, func(o object) bool { return o.id == id }); i >= 0 {
			return p.items[i], nil
		}
		if _, next, _ := loosePage(r.last.Body); err == nil && p.refused == nil && next == "" && len(p.items) < 20 {
			return object{}, r.fail("the new "+r.noun+" in the list", "a list without it")
		}
		if p.cursor == "" || p.cursor == cursor {
			break
		}
		cursor = p.cursor
	}
	return object{}, skip("the list works, but the new " + r.noun + " is beyond the pages that could be read")
}
