package sursa

import (
	"fmt"
	"net/http"

	"github.com/sursa-go/sursa/internal/wire"
)

// checkHeaders vets what WithHeader was given. Values may be secret, so no error shows one.
func (c *Client) checkHeaders(fields []wire.Field) error {
	for _, f := range fields {
		switch {
		case !wire.IsHeaderName(f.Name):
			return fmt.Errorf("WithHeader got %q, which is not a valid header name: use letters, digits and hyphens", c.credential.redact(f.Name))
		case f.Name == c.protocol.KeyHeader:
			return fmt.Errorf("WithHeader cannot set %s: use WithIdempotencyKey", f.Name)
		case c.credential.carriers[f.Name]:
			return fmt.Errorf("WithHeader cannot set %s: use WithAPIKey", f.Name)
		// Asking for an encoding by hand stops net/http from decoding the reply.
		case wire.IsFramingHeader(f.Name), f.Name == "Accept-Encoding" && f.Value != "identity":
			return fmt.Errorf("WithHeader cannot set %s: leave it to net/http", f.Name)
		case !wire.IsHeaderValue(f.Value):
			return fmt.Errorf("the value of header %s has a control character, such as a line end: remove it", f.Name)
		}
	}
	return nil
}

// header returns a new map for each attempt, since a transport may keep or change it.
func (c *call) header() http.Header {
	var own [3]wire.Field
	if c.body.ContentType != "" {
		own[0] = wire.Field{Name: "Content-Type", Value: c.body.ContentType}
	}
	if c.sink != nil {
		own[1] = wire.Field{Name: "Accept", Value: eventStreamType}
	}
	if p := &c.client.protocol; c.key != "" && c.keyField == "" {
		own[2] = wire.Field{Name: p.KeyHeader, Value: p.FormatKey(c.key)}
	}
	return wire.Header(c.client.credential.headers(), own[:2], c.headers, own[2:])
}
