// Package payload holds a request's body in a form that every attempt can read from its start.
package payload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sursa-go/sursa/internal/wire"
)

// HeldSize is the largest body that a Transport holds in memory without having to.
const HeldSize = 1 << 20

// Body is a request's body.
type Body struct {
	ContentType string
	Size        int64                         // -1 if it is not known
	Data        []byte                        // all of it, unless Open is set
	Open        func() (io.ReadCloser, error) // for a body that is not held in memory

	// Measure, if set, returns the real body. It may read for long, so it runs within the call.
	Measure func(context.Context) (Body, error)
}

// CopyTo writes the whole body to w.
func (b *Body) CopyTo(w io.Writer) error {
	if b.Open == nil {
		_, err := w.Write(b.Data)
		return err
	}
	body, err := b.Open()
	if err == nil {
		defer body.Close()
		_, err = io.Copy(w, body)
	}
	if err != nil {
		return Unreadable(err)
	}
	return nil
}

// Unreadable describes a fault in the caller's content, which a retry would not fix.
func Unreadable(err error) error { return fmt.Errorf("the request's body cannot be read: %w", err) }

// Adopt holds a small body in memory. It does so with a large one only if there is no other way to read it again.
func Adopt(from *http.Request) (Body, error) {
	if from.Body == nil || from.Body == http.NoBody {
		return Body{}, nil
	}
	limit := int64(wire.MaxBodySize)
	if from.GetBody != nil {
		limit = HeldSize
	} else {
		// It may be a pipe, whose Read would not notice the context.
		defer context.AfterFunc(from.Context(), func() { _ = from.Body.Close() })()
	}
	var data []byte
	var err error
	if from.ContentLength <= limit {
		data, err = wire.ReadUpTo(from.Body, from.ContentLength, limit+1)
	}
	size := int64(len(data))
	switch large := max(size, from.ContentLength) > limit; {
	case err != nil && from.Context().Err() != nil:
		return Body{}, nil // the call will find that its context has ended, and send nothing
	case err != nil:
		return Body{}, Unreadable(err)
	case large && from.GetBody != nil:
		return Body{Open: from.GetBody, Size: cmp.Or(from.ContentLength, -1)}, nil
	case large:
		return Body{}, errors.New("the request's body is over 32 MiB and cannot be read twice: set the request's GetBody")
	case from.ContentLength > 0 && from.ContentLength != size:
		return Body{}, fmt.Errorf("the request's ContentLength is %d and its body has %d bytes: make them agree", from.ContentLength, size)
	}
	return Body{Data: data, Size: size}, nil
}
