package sursa_test

import (
	"bytes"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
)

// allocated returns all the bytes that f allocates, which its peak heap cannot exceed.
func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc) //nolint:gosec // far below the limit
}

func TestSmallReplyTakesLittleMemory(t *testing.T) {
	const size = 3 << 20
	list := func(item string) string { return "[" + strings.Repeat(item+",", size/(len(item)+1)) + item + "]" }
	lists := func(t *testing.T, c *sursa.Client) error {
		return errOf(c.Cards.List(t.Context(), sursa.ListCardsParams{}))
	}
	const ordinary = `{"id":"card_000000001","title":"Refunds","body_markdown":"Refunds take 14 days.","status":"ready","metadata":{"team":"support"},"created_at":"2026-10-24T08:30:00Z"}`
	for name, r := range map[string]struct {
		call   action
		status int
		body   string
		match  error
		opts   []sursa.ClientOption
	}{
		"a page of empty objects": {lists, 200, `{"items":` + list("{}") + `}`, sursa.ErrUnexpectedResponse, nil},
		"a page of ordinary ones": {lists, 200, `{"items":` + list(ordinary) + `}`, nil, nil},
		"metadata of objects":     {creates(), 200, `{"id":"a","metadata":{"a":` + list(`{"":0}`) + `}}`, sursa.ErrUnexpectedResponse, nil},
		"metadata of digits":      {creates(), 200, `{"id":"a","metadata":{"a":` + list(`0`) + `}}`, sursa.ErrUnexpectedResponse, nil},
		"metadata of numbers":     {creates(), 200, `{"id":"a","metadata":{"a":` + list(`0.123456789`) + `}}`, nil, nil},
		"failed fields":           {creates(), 422, `{"error":{"code":"a"},"detail":` + list(`{"msg":"m"}`) + `}`, sursa.Code("a"), nil},
		"one deep failed field":   {creates(), 422, `{"error":{"code":"a"},"detail":[{"loc":` + list(`0`) + `}]}`, sursa.Code("a"), nil},
		"Surfais's failed fields": {creates(), 400, `{"error":{"code":"a","details":` + list(`{}`) + `}}`, sursa.Code("a"), []sursa.ClientOption{sursa.WithProtocol(surfais.Protocol())}},
	} {
		body := []byte(r.body)
		client := newClient(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: r.status, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}, nil
		}), r.opts...)
		times := allocated(func() { is(t, r.call(t, client), r.match) }) / size
		atMost(t, name+": bytes allocated for each byte of the reply", times, 20)
	}
}
