package credential

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// minSecretLength keeps a test key such as "k" from mangling every message.
const minSecretLength = 8

const redacted = "[redacted]"

// redact removes a secret from text that came from outside. It also finds the
// secret when some of its characters are escaped as in JSON or in a URL.
func redact(text, secret string) string {
	if len(secret) < minSecretLength || len(text) < len(secret) {
		return text
	}
	if text = strings.ReplaceAll(text, secret, redacted); !strings.ContainsAny(text, `\%`) {
		return text
	}
	var clean strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		if n := escapedLength(text[i:], secret); n > 0 {
			clean.WriteString(text[copied:i] + redacted)
			copied, i = i+n, i+n-1
		}
	}
	if copied == 0 {
		return text
	}
	return clean.String() + text[copied:]
}

// escapedLength returns how much of the start of text spells the secret, or zero.
func escapedLength(text, secret string) int {
	rest := text
	for i := range len(secret) {
		n := spells(rest, secret[i])
		if n == 0 {
			return 0
		}
		rest = rest[n:]
	}
	return len(text) - len(rest)
}

// spells returns how much of the start of text stands for c, or zero.
func spells(text string, c byte) int {
	isHex := func(from, to int) bool {
		n, err := strconv.ParseUint(text[from:to], 16, 8)
		return err == nil && n == uint64(c)
	}
	switch {
	case len(text) >= 6 && text[:2] == `\u` && isHex(2, 6):
		return 6
	case len(text) >= 3 && text[0] == '%' && isHex(1, 3):
		return 3
	case len(text) >= 2 && text[0] == '\\' && text[1] == c && strings.IndexByte(`"\/`, c) >= 0:
		return 2
	case text != "" && text[0] == c:
		return 1
	}
	return 0
}

// RedactHeader returns a copy of h without the credential, or h itself if that is not in it.
func (c *Credential) RedactHeader(h http.Header) http.Header {
	for _, values := range h {
		if slices.ContainsFunc(values, func(v string) bool { return c.Redact(v) != v }) {
			return c.redactAll(h.Clone())
		}
	}
	return h
}

func (c *Credential) redactAll(h http.Header) http.Header {
	for _, values := range h {
		for i, v := range values {
			values[i] = c.Redact(v)
		}
	}
	return h
}
