package jsonbody_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/jsonbody"
)

func TestDensityIgnoresPunctuationInStrings(t *testing.T) {
	dense := strings.Repeat("{},", 100_000)
	expect.Contains(t, fmt.Sprint(jsonbody.CheckDensity([]byte(`["\\",`+dense+`{}]`))), "too many objects")
	expect.NoError(t, jsonbody.CheckDensity([]byte(`["\"`+dense+`"]`)))
}

func TestFirstItems(t *testing.T) {
	for data, want := range map[string]string{`[1,"x",3,4]`: "[1 0 3]", `{"a":1}`: "[]", `[1,`: "[1]", ``: "[]"} {
		expect.Equal(t, data, fmt.Sprint(jsonbody.FirstItems[int]([]byte(data), 3)), want)
	}
}
