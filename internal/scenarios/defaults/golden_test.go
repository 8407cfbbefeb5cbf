package defaults

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	kit "github.com/sursa-go/sursa/internal/testkit"
)

// Users store these values, so they must never change. They were computed with Python's hashlib.
// With H as the hex SHA-256 of netstrings, a fingerprint is
//
//	"1:" + H("request", method, origin, escaped path, query, Content-Type, hex SHA-256 of the body)
//
// A changed request's key is the first half of the SHA-256 of 16 zero bytes and
// H("changed-request", key, fingerprint), with the version and variant of a random UUID.
const (
	goldenPost      = "1:3fc2116dd7a1edaf2f9e27357196fc589e1ca0d1068372aca03398b48880fe26"
	goldenDelete    = "1:c235aeffdf9af9dd4215c364f120e1e2eedebaebb02254f0e9cd36e07c1e1eab"
	goldenLarge     = "1:226c947a958dd879b96fe95c64f369d0bc541f978cdd63ae80da043f00e12858"
	goldenChanged   = "1565fa66-49d4-49bd-b492-40c4c41b266d"
	goldenSuccessor = "b3e5d648a5e676fa28166602831eea8609f527d05cfa842a53b279cb2ac6243b"
)

func TestGoldenFingerprints(t *testing.T) {
	const path = "/v1/things/a%2Fb?x=1&y=2"
	large := strings.Repeat("x", 2<<20)
	for name, c := range map[string]struct {
		request request
		want    string
	}{
		"a POST":                {request{path: path, body: post.body}, goldenPost},
		"another spelling":      {request{path: path, body: post.body, address: "http://API.test:80", header: []string{"X-Trace", "1"}}, goldenPost},
		"a DELETE with no body": {remove, goldenDelete},
		"a large body":          {request{body: large, label: "application/octet-stream"}, goldenLarge},
	} {
		bothWays(t, name, func(t *testing.T, send way) {
			stored, err := json.Marshal(newStore(t).inDoubt(t, send, sursaRules(), c.request))
			expect.NoError(t, err)
			expect.Contains(t, string(stored), `"request":"`+c.want+`"`)
		})
	}
	for name, via := range map[string]func(*testing.T) http.RoundTripper{
		"an Upload":                        func(t *testing.T) http.RoundTripper { return kit.NewScript(t, kit.Drop).Transport },
		"an Upload that is refused unread": func(*testing.T) http.RoundTripper { return kit.Replying(401, "") },
	} {
		kit.Bubble(t, name, func(t *testing.T) {
			upload := sursa.Upload{Content: strings.NewReader(large), Size: int64(len(large))}
			err := kit.NewClient(t, via(t), kit.MaxAttempts(1)).Do(t.Context(), "POST", "/v1/things", upload, nil)
			expect.Equal(t, "fingerprint", receiptOf(t, err).Request, goldenLarge)
		})
	}
}

func TestGoldenKeys(t *testing.T) {
	bothWays(t, "a changed request", func(t *testing.T, send way) {
		s := newStore(t)
		expect.NoError(t, send(t, sursaRules(), s.Transport, corrected, sursa.WithReceipt(sursa.Receipt{Key: "k1", Request: goldenPost})))
		expect.Equal(t, "key", s.lastKey(), goldenChanged)
	})
	bothWays(t, "a successor", func(t *testing.T, send way) {
		server := kit.NewScript(t, replayed(kit.Failure(402)), kit.Created)
		expect.NoError(t, send(t, sursaRules(), server.Transport, post, sursa.WithReceipt(sursa.Receipt{Key: "k1"})))
		expect.Equal(t, "key", server.Requests()[1].Key(), goldenSuccessor)
	})
}
