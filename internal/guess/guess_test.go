package guess_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/guess"
)

func TestSignsOfAnotherPage(t *testing.T) {
	const sent = "cursor=a%2Fb"
	for _, r := range []struct {
		members string
		isSign  bool
	}{
		// A true flag.
		{`"has_more":true`, true},
		{`"hasNext":true`, true},
		{`"HAS_NEXT_PAGE":true`, true},
		{`"has\u005fmore" : true`, true},
		{`"has_more":null`, false},
		{`"has_previous":true`, false},

		// A filled way to the next page.
		{`"cursor":"c"`, true},
		{`"next":"c"`, true},
		{`"next":true`, true},
		{`"nextCursor":"c"`, true},
		{`"next_token":"c"`, true},
		{`"next_url":"/x"`, true},
		{`"nextLink":"/x"`, true},
		{`"next_offset":20`, true},
		{`"next_page":0.5`, true},
		{`"next_page_cursor":["a",1]`, true},
		{`"nextPageToken":"c"`, true},
		{`"next_page_url":"/x"`, true},
		{`"next_page_link":{"href":"/x"}`, true},
		{`"next_page_offset":-1`, true},
		{`"next_sync":"c","next_page_size":5,"prev_cursor":"c","page":2,"total":90,"offset":3,"token":"t"`, false},
		{`"next_page_cursor_2":"c","nextcursorpage":"c"`, false},

		// Null, empty and zero are not filled.
		{`"next":null,"cursor":"","next_page":0,"next_offset":-0.0e7`, false},
		{`"next":false,"cursor":[ ],"next_page":{ }`, false},
		{`"next":{"href":null},"cursor":{"after":""}`, false},

		// One object down, and never in an array or a string.
		{`"meta":{"next_cursor":"c"}`, true},
		{`"pageInfo":{"hasNextPage":true}`, true},
		{`"links":{"next":{"href":"/x"}}`, true},
		{`"a":"\\","b":"\"}],","next":"c"`, true},
		{`"meta":{"paging":{"next":"c"}}`, false},
		{`"related":[{"next":"c"}]`, false},
		{`"note":"\",\"next\":\"c"`, false},

		// A false flag overrides the others.
		{`"next":"c","has_more":false`, false},
		{`"meta":{"has_next":false},"cursor":"c"`, false},
		{`"has_more":true,"has_next":false`, false},
		{`"next":"c","a":{"b":{"has_more":false}}`, true},

		// An echo is no sign, and hides none.
		{`"cursor":"a/b"`, false},
		{`"meta":{"cursor":"a\/b"}`, false},
		{`"cursor":{"current":"a/b","next":null}`, false},
		{`"cursor":"a/b","next":"c"`, true},
	} {
		body := `{"items":[{"next":"c","has_more":false}], ` + r.members + "}\n"
		err := guess.Reply{Body: []byte(body), Query: sent}.CheckLastPage()
		expect.Equal(t, r.members, errors.Is(err, guess.ErrNoCursor), r.isSign)
	}
}

func TestLinkToAnotherPage(t *testing.T) {
	for link, isSign := range map[string]bool{
		`</x?a=1,2>; rel="next"`:                    true,
		`</x>;REL=Next`:                             true,
		`</x>; rel = "last next"`:                   true,
		`</w>; rel=prev, </x>; title="a"; rel=next`: true,
		`</x>; rel="prev", </y>; rel="first"`:       false,
		`</x;rel=next>; rel=self`:                   false,
		`</x>; title="a\"; rel=next"; rel=self`:     false,
		`</x>; rel="next-archive"; rev=next`:        false,
		`<>; rel=next`:                              false,
		`next`:                                      false,
	} {
		page := guess.Reply{Body: []byte(`{}`), Header: http.Header{"Link": {`</docs>; rel=help`, link}}}
		expect.Equal(t, link, errors.Is(page.CheckLastPage(), guess.ErrNoCursor), isSign)
		page.Body = []byte(`{"has_more":false}`)
		expect.NoError(t, page.CheckLastPage())
	}
}

func TestErrorHasFewShortQuotedNames(t *testing.T) {
	body := `{"a\nb":"value","` + strings.Repeat("€", 1000) + `":"value"`
	for i := range 1000 {
		body += fmt.Sprintf(`,"m%d":"value"`, i)
	}
	err := guess.Reply{Body: []byte(body + `,"meta":{"next":"value"}}`)}.CheckLastPage()
	expect.Says(t, err, `"next" in "meta"`, `"a\nb", "`+strings.Repeat("€", 13)+`…", "m0"`, `"m9" and more`, "sursa-check")
	expect.Omits(t, err.Error(), "value", "m10")
}

func TestErrorAboutAnItemNamesThatItemsMembers(t *testing.T) {
	page := guess.Reply{Body: []byte(`{"total":3,"Items":[ {"a":[1,2]}, {"b":1,"c":{"d":2}}, null ]}`)}
	expect.Says(t, page.Item(1).Require("id", false), `it has no "id" (its members are "b", "c";`)
	expect.Says(t, page.Item(2).Require("id", false), "it has no members")
	expect.NoError(t, page.Item(0).Require("id", true))
}
