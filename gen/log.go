package gen

import (
	"fmt"
	"log/slog"
	"strconv"
)

// Format gives [fmt] the webhook with "[redacted]" in place of its secret, whatever the verb.
func (w Webhook) Format(f fmt.State, verb rune) {
	if w.Secret != "" {
		w.Secret = "[redacted]"
	}
	type fields Webhook // without this method
	type Webhook fields // under the name that %#v should show
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), Webhook(w))
}

// LogValue gives [log/slog] every field of the webhook except its secret.
func (w Webhook) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("id", w.ID), slog.String("url", w.URL), slog.Any("events", w.Events),
		slog.Bool("active", w.Active), slog.Time("created_at", w.CreatedAt.Time),
	)
}

// LogValue gives [log/slog] the page without any secret of its webhooks.
func (p WebhookPage) LogValue() slog.Value {
	items := make([]slog.Attr, len(p.Items))
	for i, webhook := range p.Items {
		items[i] = slog.Any(strconv.Itoa(i), webhook)
	}
	return slog.GroupValue(slog.GroupAttrs("items", items...), slog.String("next_cursor", p.NextCursor))
}
