// Package payload holds a request's body in a form that every attempt can read from its start.
package payload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
)

// HeldSize is the largest body that a Transport holds in memory without having to.
const HeldSize = 1 << 20

// Body is a request's body. The zero value is an empty one.
type Body struct {
	ContentType string
	Size        int64   // -1 if it is not known
	Data        []byte  // all of it, unless Stream is set
	Stream      *Stream // for a body that is not held in memory

	// Measure, if set, returns the real body. It may read for long, so it runs within the call.
	Measure func(context.Context) (Body, error)

	unread bool // Adopt failed, so nothing is known of the bytes
}

// Unreadable describes a fault in the caller's content, which a retry would not fix.
func Unreadable(err error) error { return fmt.Errorf("the request's body cannot be read: %w", err) }

// Open begins a reading of the body, which stops when ctx ends or the next one begins.
func (b *Body) Open(ctx context.Context) (io.Reader, error) {
	if b.Stream == nil {
		return bytes.NewReader(b.Data), nil
	}
	pass, err := b.Stream.Open(ctx)
	return contextReader{ctx, pass}, err
}

// Repeats reports whether b has the bytes of an earlier request's body. If that request's
// context ended before its body was read to the end, only the start and the size can be compared.
func (b *Body) Repeats(ctx context.Context, earlier *Body) (bool, error) {
	want := earlier.digest()
	if b.Stream != nil {
		defer b.Stream.Watch(ctx)()
	}
	source, err := b.Open(ctx)
	if err != nil {
		return false, err
	}
	if !want.isWhole {
		source = io.LimitReader(source, want.size)
	}
	got, err := digestOf(ctx, source)
	sizesAgree := want.isWhole || earlier.Size <= 0 || b.Size == earlier.Size
	return got.sum == want.sum && sizesAgree, err
}

// Sum returns the SHA-256 of the body in hex, or "" if not all of it has been seen.
func (b *Body) Sum() string {
	if d := b.digest(); d.isWhole {
		return hex.EncodeToString(d.sum[:])
	}
	return ""
}

// IsKnown reports whether all of the body has been seen.
func (b *Body) IsKnown() bool { return b.digest().isWhole }

func (b *Body) digest() digest {
	if b.Stream != nil {
		d := b.Stream.digest()
		d.isWhole = d.isWhole || b.Size > 0 && d.size == b.Size // a reply can come before net/http has read the EOF
		return d
	}
	return digest{sha256.Sum256(b.Data), int64(len(b.Data)), !b.unread}
}
