package scenarios_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

func TestSmallReplyTakesLittleMemory(t *testing.T) {
	const size = 3 << 20
	list := func(item string) string { return "[" + strings.Repeat(item+",", size/(len(item)+1)) + item + "]" }
	lists := func(t *testing.T, c *sursa.Client) error {
		return testkit.ErrOf(c.Cards.List(t.Context(), sursa.ListCardsParams{}))
	}
	const ordinary = `{"id":"card_000000001","title":"Refunds","body_markdown":"Refunds take 14 days.","status":"ready","metadata":{"team":"support"},"created_at":"2026-10-24T08:30:00Z"}`
	for name, r := range map[string]struct {
		call   testkit.Action
		status int
		body   string
		match  error
		opts   []sursa.ClientOption
	}{
		"a page of empty objects": {lists, 200, `{"items":` + list("{}") + `}`, sursa.ErrUnexpectedResponse, nil},
		"a page of ordinary ones": {lists, 200, `{"items":` + list(ordinary) + `}`, nil, nil},
		"metadata of objects":     {testkit.Creates(), 200, `{"id":"a","metadata":{"a":` + list(`{"":0}`) + `}}`, sursa.ErrUnexpectedResponse, nil},
		"metadata of digits":      {testkit.Creates(), 200, `{"id":"a","metadata":{"a":` + list(`0`) + `}}`, sursa.ErrUnexpectedResponse, nil},
		"metadata of numbers":     {testkit.Creates(), 200, `{"id":"a","metadata":{"a":` + list(`0.123456789`) + `}}`, nil, nil},
		"failed fields":           {testkit.Creates(), 422, `{"error":{"code":"a"},"detail":` + list(`{"msg":"m"}`) + `}`, sursa.Code("a"), nil},
		"one deep failed field":   {testkit.Creates(), 422, `{"error":{"code":"a"},"detail":[{"loc":` + list(`0`) + `}]}`, sursa.Code("a"), nil},
		"Surfais's failed fields": {testkit.Creates(), 400, `{"error":{"code":"a","details":` + list(`{}`) + `}}`, sursa.Code("a"), []sursa.ClientOption{sursa.WithProtocol(surfais.Protocol())}},
	} {
		body := []byte(r.body)
		client := testkit.NewClient(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: r.status, Header: http.Header{testkit.Mark: {"r"}}, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}, nil
		}), r.opts...)
		times := testkit.Allocated(func() { expect.Is(t, r.call(t, client), r.match) }) / size
		testkit.AtMost(t, name+": bytes allocated for each byte of the reply", times, 20)
	}
}
