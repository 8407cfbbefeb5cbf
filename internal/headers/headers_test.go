package headers_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/headers"
)

func TestLaterFieldsWinAndValuesStayApart(t *testing.T) {
	h := headers.Merge(nil, []headers.Field{{Name: "A", Value: "1"}, {}}, []headers.Field{{Name: "A", Value: "2"}, {Name: "B", Value: "3"}})
	h.Add("A", "4")
	expect.Equal(t, "header", fmt.Sprint(h), "map[A:[2 4] B:[3]]")
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{"": 0, ".": 0, "07": 7 * time.Second, "0.001": time.Millisecond, "-1": 0, strings.Repeat("9", 400): math.MaxInt64} {
		expect.Equal(t, value, headers.RetryAfter(http.Header{"Retry-After": {value}}, time.Time{}), want)
	}
}
