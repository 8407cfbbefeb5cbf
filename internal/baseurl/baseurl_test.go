package baseurl_test

import (
	"fmt"
	"testing"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/expect"
)

func TestSpellingsOfOneAddressAreCanonical(t *testing.T) {
	for _, text := range []string{"https://api.test/eu", " HTTPS://API.test:443/eu/v1/ "} {
		address, err := baseurl.Parse("the URL", text, "/v1")
		expect.NoError(t, err)
		expect.Equal(t, text, address.Canonical(), "https://api.test/eu")
	}
}

func TestJoinKeepsEscapesAndRefusesOtherRoutes(t *testing.T) {
	address, err := baseurl.Parse("the URL", "http://api.test/a%2Fb", "/v1")
	expect.NoError(t, err)
	u, err := address.Join("/v1/c%2Fd", "q=%26")
	expect.NoError(t, err)
	expect.Equal(t, "URL", u.String(), "http://api.test/a%2Fb/v1/c%2Fd?q=%26")
	for path, want := range map[string]string{"/v10/a": "must start", "/v1/%2e%2E": `".."`, "/v1//a": "empty segment", "/v1/5%": "not escaped"} {
		_, err := address.Join(path, "")
		expect.Contains(t, fmt.Sprint(err), want)
	}
}
