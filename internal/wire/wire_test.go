package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/wire"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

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
		equal(t, text, address.Canonical(), "https://api.test/eu")
	}
}

func TestJoinKeepsEscapesAndRefusesOtherRoutes(t *testing.T) {
	address, err := wire.ParseAddress("the URL", "http://api.test/a%2Fb", "/v1")
	says(t, err, "")
	u, err := address.Join("/v1/c%2Fd", "q=%26")
	says(t, err, "")
	equal(t, "URL", u.String(), "http://api.test/a%2Fb/v1/c%2Fd?q=%26")
	for path, want := range map[string]string{"/v10/a": "must start", "/v1/%2e%2E": `".."`, "/v1//a": "empty segment", "/v1/5%": "not escaped"} {
		_, err := address.Join(path, "")
		says(t, err, want)
	}
}

func TestLaterFieldsWinAndValuesStayApart(t *testing.T) {
	h := wire.Header([]wire.Field{{Name: "A", Value: "1"}, {}}, []wire.Field{{Name: "A", Value: "2"}, {Name: "B", Value: "3"}})
	h.Add("A", "4")
	equal(t, "header", fmt.Sprint(h), "map[A:[2 4] B:[3]]")
}
