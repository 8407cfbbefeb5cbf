package scenarios_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/surfais"
)

func TestSecretIsHiddenFromFmtAndSlogAndKeptInJSON(t *testing.T) {
	const secret = "whsec_1"
	webhook, rotated := sursa.Webhook{ID: "w1", Secret: secret}, surfais.RotatedSecret{Secret: secret}
	page := sursa.WebhookPage{Items: []sursa.Webhook{webhook}}
	alone := []any{webhook, &webhook, page, &page, rotated, &rotated}
	held := []any{
		page.Items, []*sursa.Webhook{&webhook}, map[string]sursa.Webhook{"a": webhook}, struct{ Hook sursa.Webhook }{webhook},
		[]surfais.RotatedSecret{rotated}, []*surfais.RotatedSecret{&rotated},
	}
	for _, value := range alone { // this handler gives anything else to encoding/json
		var log strings.Builder
		slog.New(slog.NewJSONHandler(&log, nil)).Info("made", "value", value)
		expect.Omits(t, log.String(), secret)
	}
	for _, value := range append(alone, held...) {
		var log strings.Builder
		slog.New(slog.NewTextHandler(&log, nil)).Info("made", "value", value)
		expect.Omits(t, log.String(), secret)
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%x"} {
			expect.Omits(t, fmt.Sprintf(verb, value), secret, fmt.Sprintf("%x", secret))
		}
		stored, err := json.Marshal(value)
		expect.NoError(t, err)
		expect.Contains(t, string(stored), `"secret":"`+secret+`"`)
	}
}

func TestAllButTheSecretIsPrintedAsUsual(t *testing.T) {
	webhook := sursa.Webhook{ID: "w1", URL: "https://h.test", Events: []string{"a"}, Secret: "whsec_1"}
	expect.Contains(t, fmt.Sprintf("%+v", webhook), "Events:[a] ID:w1 Secret:[redacted] URL:https://h.test}")
	expect.Contains(t, fmt.Sprintf("%#v", webhook), "gen.Webhook{Active:false,")
	expect.Contains(t, fmt.Sprintf("%+v", sursa.Webhook{}), "Secret: URL:")
	expect.Equal(t, "a nil webhook", fmt.Sprint((*sursa.Webhook)(nil)), "<nil>")
	expect.Equal(t, "a rotated secret", fmt.Sprintf("%#v", surfais.RotatedSecret{Secret: "s"}), `gen.RotatedSecret{Secret:"[redacted]"}`)
}
