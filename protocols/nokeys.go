package protocols

import "github.com/sursa-go/sursa"

// NoKeys returns the rules of an API at baseURL that has no idempotency keys. It
// is the safe start for a protocol of your own. It assumes nothing: a write of any
// method is sent again only while it is known not to have been applied, and most 4xx
// replies have an unknown outcome. Add the Repeatable, Atomic and Mark that the API
// promises. [sursa.Settle] can find out about a write whose outcome is unknown.
func NoKeys(baseURL string) sursa.Protocol {
	return sursa.Protocol{BaseURL: baseURL, Keyed: func(string, string) bool { return false }}
}
