package sursa

import (
	"fmt"
	"net/http"
	"slices"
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
	h, values := http.Header{}, make([]string, 0, 6) // one array backs them all
	set := func(fields ...headerField) {
		for _, f := range fields {
			values = append(values, f.value)
			h[f.name] = slices.Clip(values[len(values)-1:])
		}
	}
	set(c.client.credential.headers()...)
	if c.body.ContentType != "" {
		set(headerField{"Content-Type", c.body.ContentType})
	}
	if c.sink != nil {
		set(headerField{"Accept", eventStreamType})
	}
	set(c.headers...)
	if p := &c.client.protocol; c.key != "" && c.keyField == "" {
		set(headerField{p.KeyHeader, p.FormatKey(c.key)})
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
