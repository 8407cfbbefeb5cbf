package gen

import (
	"fmt"
	"log/slog"
)

const redacted = "[redacted]"

// Format gives [fmt] "[redacted]" in place of the secret, whatever the verb.
func (r RotatedSecret) Format(f fmt.State, verb rune) {
	if r.Secret != "" {
		r.Secret = redacted
	}
	type fields RotatedSecret // without this method
	type RotatedSecret fields // under the name that %#v should show
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), RotatedSecret(r))
}

// LogValue keeps the secret from [log/slog].
func (RotatedSecret) LogValue() slog.Value { return slog.StringValue(redacted) }
