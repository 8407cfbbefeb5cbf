package sursa

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa/internal/cause"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/judge"
)

// progress is where a write stands before a request is sent for it.
type progress struct {
	receipt Receipt
	origin  judge.Key // of the receipt's key, if it has one
}

// setKey settles the key of a write, and what is known of its earlier sends. A request
// that continues an earlier one, after a redirect or under Track, takes both from that.
func (r *request) setKey(earlier *progress) {
	if !r.writes() {
		return
	}
	keyed := r.route.Key != "" || r.engine.protocol.takesKey(r.info.Method, r.info.Path)
	from := r.startingPoint(earlier, r.ownKey(keyed))
	r.receipt = from.receipt
	sentBefore := !r.receipt.FirstSent.IsZero()
	switch {
	case keyed && r.receipt.Key != "":
		r.key, r.kind.Key = r.receipt.Key, from.origin
	case keyed && !sentBefore:
		r.key, r.kind.Key = r.newKey(), judge.FreshKey
	}
	if !sentBefore {
		r.receipt.Key, r.receipt.KeyScope = r.key, r.keyScope()
	}

	r.refuse(r.checkResend(keyed))
	// Receipts were once made without Route.Account, so the credential's own scope still serves for a key in a header.
	if scope := r.receipt.KeyScope; r.key != "" && scope != r.keyScope() && (r.route.Key != "" || scope != r.credential.KeyScope) {
		r.refusal, r.refusedFor = cause.Join(r.refusal, ErrKeyScopeChanged), judge.ForGood
	}
}

// ownKey returns the key that the request came with. On a route that takes no key, another
// client's header is left to go out as it is, since it may be what protects the write.
func (r *request) ownKey(keyed bool) (key string) {
	if r.route.Key != "" {
		r.kind.KeyInBody = true
		return r.route.Key
	}
	if keyed && r.adopted != nil {
		r.dropHeader, key = headers.Lookup(r.adopted.Header, r.engine.protocol.KeyHeader)
	}
	return key
}

func (r *request) startingPoint(earlier *progress, ownKey string) (from progress) {
	if earlier != nil {
		from = *earlier
	} else {
		var err error
		from.receipt, err = r.config.startingReceipt(r.keyScope())
		from.origin = judge.GivenKey
		r.refuse(err)
	}
	// A resend keeps its key, since many SDKs put a new one on each request. The key of a write
	// that was not applied gives way to one that the SDK cannot replace.
	givesWay := from.receipt.Key == "" || r.route.Key != "" && r.config.givenKey == "" && earlier == nil
	if ownKey != "" && givesWay && from.receipt.FirstSent.IsZero() {
		from.receipt.Key, from.origin = ownKey, judge.GivenKey
		if r.track != nil && r.track.madeKey(ownKey) {
			from.origin = judge.FreshKey
		}
	}
	return from
}

func (r *request) checkResend(keyed bool) error {
	switch {
	case keyed && r.key == "" && r.config.resend != nil:
		return errors.New("WithResend needs the key of the first send: add WithIdempotencyKey")
	case r.route.Key != "" && r.route.Key != r.key:
		return errors.New("the request carries another idempotency key than the one that this write has: put that key in the request, and under Track take it from KeyFrom")
	case keyed && r.key == "":
		return errors.New("the receipt has no key, and this route needs the key of the first send: pass the receipt of this same request")
	case !r.receipt.FirstSent.IsZero() && !r.kind.Repeatable():
		return fmt.Errorf("sending again could repeat the write, since this API takes no idempotency key on this %s: check whether the write happened", r.info.Method)
	case !keyed || r.route.Key != "": // no header has to hold it
		return nil
	case r.kind.Key == judge.GivenKey && checkKey(r.key) != nil:
		return checkKey(r.key)
	}
	return unless(headers.IsValue(r.engine.protocol.FormatKey(r.key)), "Protocol.FormatKey returned a control character, which a header cannot hold")
}

// newKey returns the same random key each time.
func (r *request) newKey() string {
	if r.track != nil {
		return r.track.newKey()
	}
	if r.randomKey == "" {
		r.randomKey = NewIdempotencyKey()
	}
	return r.randomKey
}

// keyForBody returns the key that setKey will choose, for a body that must hold it.
func (r *request) keyForBody() string {
	if !r.engine.protocol.takesKey(r.info.Method, r.info.Path) {
		return ""
	}
	return cmp.Or(r.config.givenKey, r.config.receipt.Key, r.newKey())
}
