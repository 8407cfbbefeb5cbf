package main

import (
	"context"
	"strings"
)

// These checks are the same for cards and for webhooks.

func (r *resource) checkCreate(ctx context.Context) error {
	name := r.newName()
	w, err := r.make(ctx, r.makers[0], name)
	if err != nil {
		return err
	}
	wrongFields, requestID := r.compare("in the reply", w.sent, w.got), r.last.RequestID
	id := r.locate(ctx, name, w.got.id)
	if id != "" {
		r.own = append(r.own, object{id, agreed(merged(r.chosen, w.sent), w.got.fields)})
	}
	switch {
	case wrongFields != nil:
		return wrongFields
	case id == w.got.id, id == "" && r.look(ctx, w.got.id, name) != theirs && !r.walk(ctx).complete:
		return nil
	}
	r.made[len(r.made)-1].wrongID = true
	return &mismatch{"the ID of the new " + r.noun, "an ID that does not lead to it", requestID}
}

func (r *resource) checkFields(ctx context.Context) error {
	o, err := r.sample(ctx)
	if err != nil {
		return err
	}
	var lacking []string
	for name := range r.chosen {
		// One of the account's webhooks may well be switched off.
		switchedOff := name == "active" && len(r.own) == 0 && strings.Contains(string(r.last.Body), `"active"`)
		if o.fields[name] == "" && !switchedOff {
			lacking = append(lacking, name)
		}
	}
	if lacking == nil {
		return nil
	}
	return r.fail("a usable "+sortedList(lacking), "none, and a "+r.noun+" has "+r.shape(r.last.Body))
}

func (r *resource) checkGet(ctx context.Context) error {
	o, err := r.sample(ctx)
	if err != nil {
		return err
	}
	got, err := r.get(ctx, o.id)
	if err == nil && got.id != o.id {
		err = r.fail("the "+r.noun+" that was asked for", "one with another ID")
	}
	if err != nil {
		r.getFails = ctx.Err() == nil
		return err
	}
	r.readable = agreed(o.fields, got.fields)
	return r.compare("in the reply", o.fields, got)
}

func (r *resource) checkUpdate(ctx context.Context) error {
	o, err := r.fresh(ctx)
	if err != nil {
		return err
	}
	for _, update := range r.updates {
		w, err := update(ctx, o.id, r.newName())
		if err == nil {
			err = r.verify(ctx, o, w)
		}
		if err != nil {
			return err
		}
		o.fields = merged(o.fields, w.sent)
	}
	return nil
}

func (r *resource) checkDelete(ctx context.Context) error {
	o, err := r.fresh(ctx)
	if err != nil {
		return err
	}
	if err := r.delete(ctx, o.id); err != nil {
		return err
	}
	requestID := r.last.RequestID
	s, found := r.look(ctx, o.id, r.mark), r.walk(ctx)
	switch {
	case s == ours || found.marked[o.id] != "":
		return &mismatch{"the " + r.noun + " to be gone", "a success, after which it is still there", requestID}
	case s != missing && !found.complete:
		return skip("the delete was accepted, but neither a read nor the list could confirm it")
	}
	return nil
}
