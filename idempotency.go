package sursa

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa/internal/netstring"
)

// NewIdempotencyKey returns a random key, which is a version 4 UUID. A call
// makes one of these itself if you give it no key. Make your own if you want to
// store the key before you send the write.
func NewIdempotencyKey() string {
	// uuid.New reads a source that the host program can replace with a seeded one.
	var id uuid.UUID
	_, _ = rand.Read(id[:])                         // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // the version and the variant
	return id.String()
}

// DeriveIdempotencyKey returns the same key whenever it is given the same
// arguments, so a restarted job sends the key that it sent before. Pass values
// that identify the write, such as an order's ID.
//
// The key is the SHA-256 of the arguments, in lower-case hex. Each argument is
// written as a netstring, so ("sync", "42") hashes "4:sync,2:42,". No release
// will change this.
func DeriveIdempotencyKey(operation string, parts ...string) string {
	return netstring.Hash(operation, parts...)
}

const maxKeyLength = 255

func checkKey(key string) error {
	switch {
	case key == "":
		return errors.New("the idempotency key is empty: pass one, or leave WithIdempotencyKey out to get a random one")
	case len(key) > maxKeyLength:
		return fmt.Errorf("the idempotency key has %d bytes and the limit is %d: shorten it with DeriveIdempotencyKey", len(key), maxKeyLength)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("the idempotency key is not all printable ASCII: pass it through DeriveIdempotencyKey")
	case key != strings.TrimSpace(key):
		// HTTP/1 would trim it and HTTP/2 would not, which makes two keys of one.
		return errors.New("the idempotency key starts or ends with a space: trim it")
	}
	return nil
}
