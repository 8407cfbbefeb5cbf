// Package fingerprint tells one request from another by a hash. Users store
// fingerprints in receipts, so the form of a version must never change.
package fingerprint

import (
	"cmp"
	"net/url"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/netstring"
	"github.com/sursa-go/sursa/internal/payload"
)

// version starts every fingerprint.
const version = "1:"

// Request is the parts of a request that make it the write that it is.
type Request struct {
	Method      string
	URL         url.URL
	ContentType string
	Body        payload.Body
}

// Hash returns the fingerprint, or "" if not all of the body has been seen.
func (r *Request) Hash() string {
	sum := r.Body.Sum()
	if sum == "" {
		return ""
	}
	return r.hash(cmp.Or(r.URL.EscapedPath(), "/"), r.URL.RawQuery, r.ContentType, sum)
}

func (r *Request) hash(path, query, contentType, bodySum string) string {
	return version + netstring.Hash("request", r.Method, baseurl.Origin(&r.URL), path, query, contentType, bodySum)
}
