// Package credential puts an API key on a request or finds it there, hashes it
// into a key scope, and keeps it out of errors.
package credential

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/netstring"
)

// Credential keeps its secrets in closures, where no fmt verb can print them.
// The zero value has none.
type Credential struct {
	// KeyScope is a hash of the credential and the address.
	KeyScope string

	carriers []string               // the names of the headers that hold the key
	secrets  func() []string        // the forms in which a server might echo it
	apiKey   func() string          // of a Client
	fields   func() []headers.Field // that a Client sends it in
	isIn     func(http.Header) bool // of a Transport
}

// New returns the credential of a Client. It has no key scope until At gives it one.
func New(apiKey string, authorize Authorizer) (*Credential, error) {
	if !headers.IsVisibleASCII(apiKey) {
		return nil, errors.New("the API key contains a space, a line end or a character that is not ASCII: check that it was copied correctly")
	}
	fields, carriers, err := authorize.fields(apiKey)
	secrets := slices.Compact(append(secretsIn(headers.Merge(nil, fields).Get("Authorization")), apiKey))
	return &Credential{
		carriers: carriers,
		secrets:  func() []string { return secrets },
		apiKey:   func() string { return apiKey },
		fields:   func() []headers.Field { return fields },
	}, err
}

// At returns a copy of a Client's credential that has the key scope of an address.
func (c Credential) At(address baseurl.Address) *Credential {
	c.KeyScope = keyScope(address, c.apiKey())
	return &c
}

// Headers returns the headers in which a Client sends its API key.
func (c *Credential) Headers() []headers.Field {
	if c.fields == nil {
		return nil
	}
	return c.fields()
}

// IsCarriedBy reports whether the header of that name holds the credential.
func (c *Credential) IsCarriedBy(name string) bool { return slices.Contains(c.carriers, name) }

// Redact removes the credential from text that came from outside.
func (c *Credential) Redact(text string) string {
	if c.secrets != nil {
		for _, secret := range c.secrets() {
			text = redact(text, secret)
		}
	}
	return text
}

// secretsIn returns the forms in which a server might echo the value of a header such as Authorization.
func secretsIn(value string) []string {
	token := value[strings.LastIndexByte(value, ' ')+1:]
	if user, password, ok := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth(); ok {
		return []string{token, user, password}
	}
	return []string{token}
}

// Users store the scopes below in receipts, so their forms must never change.

// AccountScope is the key scope of an account that a protocol has named.
func AccountScope(address baseurl.Address, account string) string {
	return netstring.Hash("account-scope", address.Canonical(), account)
}

// OwnKeyScope is the scope of a key that a request carries itself. A server keeps such keys apart from those in a header.
func OwnKeyScope(scope string) string { return netstring.Hash("own-key-scope", scope) }

func keyScope(address baseurl.Address, identity ...string) string {
	return netstring.Hash("key-scope", append([]string{address.Canonical()}, identity...)...)
}
