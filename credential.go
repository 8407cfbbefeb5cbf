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

// credential keeps the API key in closures, where no fmt verb can print it.
type credential struct {
	headers  func() []wire.Field // those that every request starts from
	redact   func(string) string // removes the key from text that came from outside
	carriers map[string]bool     // the names of the headers that hold the key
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
		return "", errors.New("the API key has a space, a line end or a character that is not ASCII inside it: copy it again")
	}
	return key, nil
}

func newCredential(apiKey string, p *Protocol) (*credential, error) {
	authorized := http.Header{}
	p.Authorize(authorized, apiKey)

	headers := []wire.Field{{Name: "Accept", Value: jsonType}, {Name: "User-Agent", Value: "sursa-go"}}
	carriers := map[string]bool{"Authorization": true}
	for name, values := range authorized {
		f := wire.Field{Name: http.CanonicalHeaderKey(name), Value: strings.Join(values, ", ")}
		if !wire.IsHeaderName(f.Name) || !wire.IsHeaderValue(f.Value) {
			return nil, errors.New("Protocol.Authorize set a header whose name or value is not valid")
		}
		headers, carriers[f.Name] = append(headers, f), true
	}
	if carriers[p.KeyHeader] || wire.IsFramingHeader(p.KeyHeader) {
		return nil, fmt.Errorf("Protocol.KeyHeader is %s, which has another use: name the header of the idempotency key", p.KeyHeader)
	}
	return &credential{
		headers:  func() []wire.Field { return headers },
		carriers: carriers,
		redact:   redactor(append(secretsIn(authorized.Get("Authorization")), apiKey)),
	}, nil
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
func keyScope(address wire.Address, apiKey string) string {
	return DeriveIdempotencyKey("key-scope", address.Canonical(), apiKey)
}
