package defaults

import (
	"bytes"
	"compress/gzip"
	"net/url"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
)

const byteOrderMark = "\xef\xbb\xbf"

func TestValuesAreSentAsAForm(t *testing.T) {
	form := url.Values{"b": {"2 3"}, "a": {"1"}}
	for name, in := range map[string]any{"a value": form, "a pointer": &form} {
		kit.Bubble(t, name, func(t *testing.T) {
			server := kit.NewScript(t, kit.Created)
			expect.NoError(t, kit.NewClient(t, server.Transport).Do(t.Context(), "POST", "/v1/things", in, nil))
			expect.Equal(t, "body", server.Requests()[0].Payload, "a=1&b=2+3")
			expect.Equal(t, "type", server.Requests()[0].Header.Get("Content-Type"), "application/x-www-form-urlencoded")
		})
	}
}

func TestReplyThatIsNotPlainUTF8(t *testing.T) {
	kit.Bubble(t, "Latin-1 is an error", func(t *testing.T) {
		server := kit.NewScript(t, marked(201, "{\"id\":\"caf\xe9\"}"))
		err := kit.Does("POST", new(thing))(t, kit.NewClient(t, server.Transport))
		ended(t, err, applied, server, 1)
		expect.Is(t, err, sursa.ErrUnexpectedResponse)
	})
	kit.Bubble(t, "a byte order mark is skipped", func(t *testing.T) {
		var out thing
		server := kit.NewScript(t, marked(200, byteOrderMark+kit.CardJSON))
		ended(t, kit.Does("POST", &out)(t, kit.NewClient(t, server.Transport)), applied, server, 1)
		expect.Equal(t, "id", out.ID, "card_1")
	})
	runRows(t, []row{
		{name: "a byte order mark in a success", p: sursaRules(), request: post, steps: steps(marked(200, byteOrderMark+"{}")), sends: 1, outcome: applied},
		{name: "a byte order mark in an error", p: sursaRules(), request: post, steps: steps(marked(400, byteOrderMark+kit.Envelope("a.b"))), sends: 1, outcome: notApplied, is: sursa.Code("a.b")},
	})
}

func TestOnlyTheStartOfAPageIsParsed(t *testing.T) {
	const size = 8 << 20
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	expect.NoError(t, kit.ErrOf(w.Write(bytes.Repeat([]byte("<x>"), size/3))))
	expect.NoError(t, w.Close())
	bothWays(t, "a gzipped 502", func(t *testing.T, send way) {
		server := kit.NewScript(t, kit.Reply(502, packed.String(), "Content-Type", "text/html", "Content-Encoding", "gzip"))
		allocated := kit.Allocated(func() {
			ended(t, send(t, sursaRules(), server.Transport, post, kit.MaxAttempts(1)), unknown, server, 1)
		})
		kit.AtMost(t, "bytes allocated", allocated, 20*size) // reading and copying it takes up to 16 times its size under the race detector
	})
}
