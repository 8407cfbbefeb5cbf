package jsonbody_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/jsonbody"
)

func FuzzMembersAndElementsAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, `[ ]`, `null`, `"{"`, `{"":0}`, ` { "a" : [1,{"b":"]"}] , "c\"\\" : "x,y:" } `, `{"a":1,"a":2}`, `[1, "a,", [2,3], {"b":null}]`, `{"a`, `[}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		members := map[string][]byte{}
		for name, value := range jsonbody.Members(data) {
			members[string(name)] = value
		}
		elements := slices.Collect(jsonbody.Elements(data))
		if !json.Valid(data) || !utf8.Valid(data) {
			return
		}
		var object map[string]json.RawMessage
		var array []json.RawMessage
		_, _ = json.Unmarshal(data, &object), json.Unmarshal(data, &array) // other JSON leaves them empty
		expect.Equal(t, "members", fmt.Sprintf("%q", members), fmt.Sprintf("%q", object))
		expect.Equal(t, "elements", fmt.Sprintf("%q", elements), fmt.Sprintf("%q", array))
	})
}
