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
