package sursa

import (
	"fmt"
	"net/http"
	"strings"
)

type headerField struct{ name, value string }

// checkHeaders vets what WithHeader was given. Values may be secret, so no error shows one.
func (c *Client) checkHeaders(fields []headerField) error {
	for _, f := range fields {
		switch {
		case !isHeaderName(f.name):
			return fmt.Errorf("WithHeader got %q, which is not a valid header name: use letters, digits and hyphens", c.credential.redact(f.name))
		case f.name == c.protocol.KeyHeader:
			return fmt.Errorf("WithHeader cannot set %s: use WithIdempotencyKey", f.name)
		case c.credential.carriers[f.name]:
			return fmt.Errorf("WithHeader cannot set %s: use WithAPIKey", f.name)
		// Asking for an encoding by hand stops net/http from decoding the reply.
		case isFramingHeader(f.name), f.name == "Accept-Encoding" && f.value != "identity":
			return fmt.Errorf("WithHeader cannot set %s: leave it to net/http", f.name)
		case !isHeaderValue(f.value):
			return fmt.Errorf("the value of header %s has a control character, such as a line end: remove it", f.name)
		}
	}
	return nil
}

// header returns a new map for each attempt, since a transport may keep or change it.
func (c *call) header() http.Header {
	h := c.client.credential.newHeader()
	if c.body.ContentType != "" {
		h["Content-Type"] = []string{c.body.ContentType}
	}
	if c.sink != nil {
		h["Accept"] = []string{eventStreamType}
	}
	for _, f := range c.headers {
		h[f.name] = []string{f.value}
	}
	if p := &c.client.protocol; c.key != "" && c.keyField == "" {
		h[p.KeyHeader] = []string{p.FormatKey(c.key)}
	}
	return h
}

func isFramingHeader(name string) bool {
	return name == "Host" || name == "Content-Length" || name == "Transfer-Encoding"
}

func isHeaderName(s string) bool {
	return s != "" && isVisibleASCII(s) && !strings.ContainsAny(s, `"(),/:;<=>?@[\]{}`)
}

func isHeaderValue(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

func isVisibleASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
