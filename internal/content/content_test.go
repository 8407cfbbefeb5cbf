package content_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sursa-go/sursa/internal/content"
	"github.com/sursa-go/sursa/internal/expect"
)

func TestIsHTML(t *testing.T) {
	for body, want := range map[string]bool{"\uFEFF\n<!doctype html>": true, "<h1>a": true, "ok": false, "": false, `"<html>"`: false, `<?xml version="1.0"?><a/>`: false} {
		expect.Equal(t, body, content.IsHTML([]byte(body)), want)
	}
}

func TestReadBodyDoesNotTrustTheDeclaredLength(t *testing.T) {
	for _, length := range []int64{-1, 2, 5, 6, 9, 30 << 20} {
		body, err := content.Read(iotest.OneByteReader(strings.NewReader("abcdef")), length)
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprint("body declared as ", length), string(body), "abcdef")
	}
}
