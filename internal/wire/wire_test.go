package wire_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/wire"
)

func says(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("error = %v, want %q", err, want)
	}
}

func TestSpellingsOfOneAddressAreCanonical(t *testing.T) {
	for _, text := range []string{"https://api.test/eu", " HTTPS://API.test:443/eu/v1/ "} {
		address, err := wire.ParseAddress("the URL", text, "/v1")
		says(t, err, "")
		expect.Equal(t, text, address.Canonical(), "https://api.test/eu")
	}
}

func TestJoinKeepsEscapesAndRefusesOtherRoutes(t *testing.T) {
	address, err := wire.ParseAddress("the URL", "http://api.test/a%2Fb", "/v1")
	says(t, err, "")
	u, err := address.Join("/v1/c%2Fd", "q=%26")
	says(t, err, "")
	expect.Equal(t, "URL", u.String(), "http://api.test/a%2Fb/v1/c%2Fd?q=%26")
	for path, want := range map[string]string{"/v10/a": "must start", "/v1/%2e%2E": `".."`, "/v1//a": "empty segment", "/v1/5%": "not escaped"} {
		_, err := address.Join(path, "")
		says(t, err, want)
	}
}

func TestLaterFieldsWinAndValuesStayApart(t *testing.T) {
	h := wire.Header(nil, []wire.Field{{Name: "A", Value: "1"}, {}}, []wire.Field{{Name: "A", Value: "2"}, {Name: "B", Value: "3"}})
	h.Add("A", "4")
	expect.Equal(t, "header", fmt.Sprint(h), "map[A:[2 4] B:[3]]")
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{"": 0, ".": 0, "07": 7 * time.Second, "0.001": time.Millisecond, "-1": 0, strings.Repeat("9", 400): math.MaxInt64} {
		expect.Equal(t, value, wire.RetryAfter(http.Header{"Retry-After": {value}}, time.Time{}), want)
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`a "sk/12345" b sk\/12345`: `a "[redacted]" b [redacted]`,
		`%73k%2f1234\u0035!`:       "[redacted]!",
		`sk/1234\u003`:             `sk/1234\u003`,
		`sk/1234%`:                 `sk/1234%`,
	} {
		expect.Equal(t, text, wire.Redact(text, "sk/12345"), want)
	}
	expect.Equal(t, "a short secret", wire.Redact("kick", "k"), "kick")
}

func TestIsHTML(t *testing.T) {
	for body, want := range map[string]bool{"\uFEFF\n<!doctype html>": true, "<h1>a": true, "ok": false, "": false, `"<html>"`: false, `<?xml version="1.0"?><a/>`: false} {
		expect.Equal(t, body, wire.IsHTML([]byte(body)), want)
	}
}

func TestDensityIgnoresPunctuationInStrings(t *testing.T) {
	dense := strings.Repeat("{},", 100_000)
	says(t, wire.CheckDensity([]byte(`["\\",`+dense+`{}]`)), "too many objects")
	says(t, wire.CheckDensity([]byte(`["\"`+dense+`"]`)), "")
}

func TestFirstItems(t *testing.T) {
	for data, want := range map[string]string{`[1,"x",3,4]`: "[1 0 3]", `{"a":1}`: "[]", `[1,`: "[1]", ``: "[]"} {
		expect.Equal(t, data, fmt.Sprint(wire.FirstItems[int]([]byte(data), 3)), want)
	}
}

func TestReadBodyDoesNotTrustTheDeclaredLength(t *testing.T) {
	for _, length := range []int64{-1, 2, 5, 6, 9, 30 << 20} {
		body, err := wire.ReadBody(iotest.OneByteReader(strings.NewReader("abcdef")), length)
		says(t, err, "")
		expect.Equal(t, fmt.Sprint("body declared as ", length), string(body), "abcdef")
	}
}
