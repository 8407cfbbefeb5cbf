// Package netstring hashes a list of strings so that no two lists give the same input.
package netstring

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Hash returns the SHA-256 of its arguments as netstrings, in hex. Users store
// these hashes as keys and key scopes, so their form must never change.
func Hash(first string, rest ...string) string {
	text := fmt.Appendf(nil, "%d:%s,", len(first), first)
	for _, part := range rest {
		text = fmt.Appendf(text, "%d:%s,", len(part), part)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}
