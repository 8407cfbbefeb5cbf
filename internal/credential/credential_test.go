package credential_test

import (
	"net/http"
	"testing"

	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/expect"
)

func TestRedact(t *testing.T) {
	redact := func(text, apiKey string) string {
		c, err := credential.New(apiKey, credential.Authorizer{Authorize: func(http.Header, string) {}})
		expect.NoError(t, err)
		return c.Redact(text)
	}
	for text, want := range map[string]string{
		`a "sk/12345" b sk\/12345`: `a "[redacted]" b [redacted]`,
		`%73k%2f1234\u0035!`:       "[redacted]!",
		`sk/1234\u003`:             `sk/1234\u003`,
		`sk/1234%`:                 `sk/1234%`,
	} {
		expect.Equal(t, text, redact(text, "sk/12345"), want)
	}
	expect.Equal(t, "a short secret", redact("kick", "k"), "kick")
}
