package credential

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/headers"
)

// Authorizer is what a protocol says about credentials.
type Authorizer struct {
	Authorize func(h http.Header, apiKey string)
	KeyHeader string // of the idempotency key, which Authorize may not set
}

// headers returns the headers that carry an API key, and their names with Authorization among them.
func (a Authorizer) fields(apiKey string) (fields []headers.Field, carriers []string, err error) {
	h := http.Header{}
	a.Authorize(h, apiKey)
	if !headers.AreValid(h) {
		return nil, nil, errors.New("Protocol.Authorize set a header whose name or value is not valid")
	}
	carriers = []string{"Authorization"}
	for name, values := range h {
		name = http.CanonicalHeaderKey(name)
		fields = append(fields, headers.Field{Name: name, Value: strings.Join(values, ", ")})
		carriers = append(carriers, name)
	}
	if slices.Contains(carriers, a.KeyHeader) || headers.IsFraming(a.KeyHeader) {
		return nil, nil, fmt.Errorf("Protocol.KeyHeader is %s, which has another use: name the header of the idempotency key", a.KeyHeader)
	}
	slices.Sort(carriers)
	return fields, slices.Compact(carriers), nil
}

// Scheme finds the credential in a request that another client has authorized. It is safe for concurrent use.
type Scheme struct {
	address  baseurl.Address
	carriers []string
	patterns []headers.Field            // what Authorize makes of the placeholder
	last     atomic.Pointer[Credential] // most requests carry the same one as the last
}

const placeholder = "sursa-placeholder-key"

// NewScheme returns the scheme of the API at an address.
func NewScheme(authorize Authorizer, address baseurl.Address) (*Scheme, error) {
	patterns, carriers, err := authorize.fields(placeholder)
	return &Scheme{address: address, carriers: carriers, patterns: patterns}, err
}

// Find returns the credential that a request's headers carry, which may be an empty one.
func (s *Scheme) Find(h http.Header) *Credential {
	if last := s.last.Load(); last != nil && last.isIn(h) {
		return last
	}
	found := s.read(h)
	s.last.Store(found)
	return found
}

func (s *Scheme) read(h http.Header) *Credential {
	values := make([]string, len(s.carriers))
	var secrets, present []string
	for i, name := range s.carriers {
		_, values[i] = headers.Lookup(h, name)
		if values[i] != "" {
			secrets = append(secrets, secretsIn(values[i])...)
			present = append(present, name, values[i])
		}
	}
	// Where the API key can be told, the scope is that of a Client with it, so a receipt serves both.
	identity := present
	if apiKey, ok := s.apiKeyIn(present); ok {
		identity = []string{apiKey}
		secrets = slices.Compact(append(secrets, apiKey))
	}
	isIn := func(h http.Header) bool {
		for i, name := range s.carriers {
			if _, value := headers.Lookup(h, name); value != values[i] {
				return false
			}
		}
		return true
	}
	return &Credential{KeyScope: keyScope(s.address, identity...), carriers: s.carriers, secrets: func() []string { return secrets }, isIn: isIn}
}

// apiKeyIn takes the names and values of the headers that a request has.
func (s *Scheme) apiKeyIn(present []string) (string, bool) {
	if len(s.patterns) != 1 || len(present) != 2 || present[0] != s.patterns[0].Name {
		return "", false
	}
	before, after, found := strings.Cut(s.patterns[0].Value, placeholder)
	apiKey, starts := strings.CutPrefix(present[1], before)
	apiKey, ends := strings.CutSuffix(apiKey, after)
	return apiKey, found && starts && ends
}
