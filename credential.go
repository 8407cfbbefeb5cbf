package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/internal/wire"
)

// credential keeps an API key in closures, where no fmt verb can print it.
type credential struct {
	apiKey   func() string          // of a Client
	headers  func() []wire.Field    // those that every request of a Client starts from
	isIn     func(http.Header) bool // whether a request to a Transport carries this credential
	redact   func(string) string    // removes the key from text that came from outside
	carriers []string               // the names of the headers that hold the key
	keyScope string
}

func findAPIKey(given string, p *Protocol) (string, error) {
	key := strings.TrimSpace(cmp.Or(given, os.Getenv(p.APIKeyEnv)))
	switch {
	case key == "" && p.APIKeyEnv == "":
		return "", errors.New("no API key: use WithAPIKey")
	case key == "":
		return "", fmt.Errorf("no API key: set %s or use WithAPIKey", p.APIKeyEnv)
	case !wire.IsVisibleASCII(key):
		return "", errors.New("the API key contains a space, a line end or a character that is not ASCII: check that it was copied correctly")
	}
	return key, nil
}

// authorize returns the headers that carry an API key, and their names with Authorization among them.
func authorize(apiKey string, p *Protocol) (fields []wire.Field, carriers []string, err error) {
	h := http.Header{}
	p.Authorize(h, apiKey)
	if !wire.IsValidHeader(h) {
		return nil, nil, errors.New("Protocol.Authorize set a header whose name or value is not valid")
	}
	carriers = []string{"Authorization"}
	for name, values := range h {
		name = http.CanonicalHeaderKey(name)
		fields, carriers = append(fields, wire.Field{Name: name, Value: strings.Join(values, ", ")}), append(carriers, name)
	}
	if slices.Sort(carriers); slices.Contains(carriers, p.KeyHeader) || wire.IsFramingHeader(p.KeyHeader) {
		return nil, nil, fmt.Errorf("Protocol.KeyHeader is %s, which has another use: name the header of the idempotency key", p.KeyHeader)
	}
	return fields, slices.Compact(carriers), nil
}

// newCredential returns the credential of a Client, without its key scope.
func newCredential(given string, p *Protocol) (*credential, error) {
	apiKey, err := findAPIKey(given, p)
	if err != nil {
		return nil, err
	}
	fields, carriers, err := authorize(apiKey, p)
	headers := append([]wire.Field{{Name: "Accept", Value: jsonType}, {Name: "User-Agent", Value: "sursa-go"}}, fields...)
	secrets := secretsIn(wire.Header(nil, fields).Get("Authorization"))
	return &credential{
		apiKey: func() string { return apiKey }, headers: func() []wire.Field { return headers },
		carriers: carriers, redact: redactor(append(secrets, apiKey)),
	}, err
}

// credentialScheme finds the credential in a request that another client has authorized.
type credentialScheme struct {
	carriers []string
	patterns []wire.Field // what Protocol.Authorize makes of the placeholder
}

const placeholder = "sursa-placeholder-key"

func newCredentialScheme(p *Protocol) (s credentialScheme, err error) {
	s.patterns, s.carriers, err = authorize(placeholder, p)
	return s, err
}

func (s credentialScheme) read(h http.Header, address wire.Address) *credential {
	values := make([]string, len(s.carriers))
	var secrets, present []string
	for i, name := range s.carriers {
		if _, values[i] = wire.Lookup(h, name); values[i] != "" {
			secrets, present = append(secrets, secretsIn(values[i])...), append(present, name, values[i])
		}
	}
	// Where the API key can be told, the scope is that of a Client with it, so a receipt serves both.
	identity := present
	if apiKey, ok := s.apiKeyIn(present); ok {
		identity, secrets = []string{apiKey}, append(secrets, apiKey)
	}
	isIn := func(h http.Header) bool {
		for i, name := range s.carriers {
			if _, value := wire.Lookup(h, name); value != values[i] {
				return false
			}
		}
		return true
	}
	return &credential{isIn: isIn, redact: redactor(secrets), carriers: s.carriers, keyScope: keyScope(address, identity...)}
}

// apiKeyIn takes the names and values of the headers that a request has.
func (s credentialScheme) apiKeyIn(present []string) (string, bool) {
	if len(s.patterns) != 1 || len(present) != 2 || present[0] != s.patterns[0].Name {
		return "", false
	}
	before, after, found := strings.Cut(s.patterns[0].Value, placeholder)
	apiKey, starts := strings.CutPrefix(present[1], before)
	apiKey, ends := strings.CutSuffix(apiKey, after)
	return apiKey, found && starts && ends
}

// secretsIn returns the forms in which a server might echo the value of a header such as Authorization.
func secretsIn(value string) []string {
	token := value[strings.LastIndexByte(value, ' ')+1:]
	if user, password, ok := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth(); ok {
		return []string{token, user, password}
	}
	return []string{token}
}

func redactor(secrets []string) func(string) string {
	secrets = slices.Compact(secrets)
	return func(text string) string {
		for _, secret := range secrets {
			text = wire.Redact(text, secret)
		}
		return text
	}
}

// keyScope is stored by users, so its form must never change.
func keyScope(address wire.Address, identity ...string) string {
	return DeriveIdempotencyKey("key-scope", append([]string{address.Canonical()}, identity...)...)
}
