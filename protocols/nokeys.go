package protocols

import "github.com/sursa-go/sursa"

// NoKeys returns the rules of an API at baseURL that has no idempotency keys. It
// is the safe start for a protocol of your own. A POST or PATCH is sent again
// only while it is known not to have been applied, and [sursa.Settle] can find
// out about one whose outcome is unknown.
func NoKeys(baseURL string) sursa.Protocol {
	return sursa.Protocol{BaseURL: baseURL, Keyed: func(string, string) bool { return false }}
}
