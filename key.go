package sursa

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa/internal/judge"
	"github.com/sursa-go/sursa/internal/wire"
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
	p := &r.engine.protocol
	keyed := p.takesKey(r.info.Method, r.info.Path)
	var ownKey string
	if r.adopted != nil && keyed { // on any other route its header goes out as it is, since it may be what protects the write
		r.dropHeader, ownKey = wire.Lookup(r.adopted.Header, p.KeyHeader)
	}
	from := r.startingPoint(earlier, ownKey)
	r.receipt = from.receipt
	switch sentBefore := !r.receipt.FirstSent.IsZero(); {
	case keyed && r.receipt.Key != "":
		r.key, r.kind.Key = r.receipt.Key, from.origin
	case keyed && !sentBefore:
		r.key, r.kind.Key = r.newKey(), judge.FreshKey
	}
	if r.receipt.FirstSent.IsZero() {
		r.receipt.Key, r.receipt.KeyScope = r.key, r.credential.KeyScope
	}

	r.refuse(r.checkResend(keyed))
	if r.refusal == nil && r.key != "" && r.receipt.KeyScope != r.credential.KeyScope {
		r.refusal = ErrKeyScopeChanged
	}
}

func (r *request) startingPoint(earlier *progress, ownKey string) progress {
	if earlier != nil {
		return *earlier
	}
	receipt, err := r.config.startingReceipt(r.credential.KeyScope)
	r.refuse(err)
	// Not for a resend, since many SDKs put a new key on each request.
	if ownKey != "" && receipt.Key == "" && receipt.FirstSent.IsZero() {
		receipt.Key = ownKey
		r.refuse(checkKey(ownKey))
	}
	return progress{receipt, judge.GivenKey}
}

func (r *request) checkResend(keyed bool) error {
	switch {
	case keyed && r.key == "" && r.config.resend != nil:
		return errors.New("WithResend needs the key of the first send: add WithIdempotencyKey")
	case keyed && r.key == "":
		return errors.New("the receipt has no key, and this route needs the key of the first send: pass the receipt of this same request")
	case !r.receipt.FirstSent.IsZero() && !r.kind.Repeatable():
		return fmt.Errorf("sending again could repeat the write, since this API takes no idempotency key on this %s: check whether the write happened", r.info.Method)
	case keyed && !wire.IsHeaderValue(r.engine.protocol.FormatKey(r.key)):
		return errors.New("Protocol.FormatKey returned a control character, which a header cannot hold")
	}
	return nil
}

// newKey returns the same random key each time.
func (r *request) newKey() string {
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
