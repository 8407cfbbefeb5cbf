package sursa_test

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
	"github.com/sursa-go/sursa/surfais"
)

func FuzzErrorBody(f *testing.F) {
	for _, seed := range []string{
		testkit.Envelope("a.b"), "", "null", "<html>\n", `{"detail":"a\nb"}`, `{"error":7}`, `{"error":{"message":"` + testkit.APIKey + `"}}`,
		`{"detail":[{"loc":["body",0,null,{}],"msg":"\u0000"}]}`, `{"error":{"code":"\ud800","details":[{"path":"a"},3]}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		via := testkit.Replying(http.StatusBadRequest, body)
		for _, client := range []*sursa.Client{testkit.NewClient(t, via, testkit.MaxAttempts(1)), testkit.NewClient(t, via, testkit.MaxAttempts(1), sursa.WithProtocol(surfais.Protocol()))} {
			err := client.Do(t.Context(), "POST", "/v1/x", nil, nil)
			expect.Is(t, err, sursa.ErrBadRequest)
			text := err.Error()
			expect.Omits(t, text, testkit.APIKey)
			if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || len(text) > 10_000 {
				t.Errorf("the text is no short line: %q", text)
			}
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"1", " 7 ", "007", "0", "-5", "1.5", "1e3", "soon", "9223372037", "99999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		got := expect.As[*sursa.APIError](t, testkit.ErrOf(testkit.Answering(t, 503, "", "Retry-After", value).Cards.Get(t.Context(), "a"))).RetryAfter
		if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
			expect.Equal(t, "RetryAfter", got, time.Duration(seconds)*time.Second)
		}
		expect.Between(t, "RetryAfter", got, 0, math.MaxInt64)
	})
}

// Whatever JSON stands for a time, the reply is read, and can be stored and read again.
func FuzzTimestamp(f *testing.F) {
	for _, seed := range []string{
		`"2026-10-24T08:30:00Z"`, `"2026-10-24T08:30:00.123456+03:00"`, `"2026-10-24 08:30:00"`, `"2026-10-24T08:30:00+24:00"`,
		`"2026-10-24"`, `""`, `null`, `1792830600`, `{"a": "<"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !json.Valid([]byte(value)) {
			return
		}
		card, err := testkit.Answering(t, 200, `{"id":"a","created_at":`+value+`}`).Cards.Get(t.Context(), "a")
		expect.NoError(t, err)
		stored, err := json.Marshal(card)
		expect.NoError(t, err)
		var again sursa.Card
		expect.NoError(t, json.Unmarshal(stored, &again))
		expect.Equal(t, "time", again.CreatedAt.UTC(), card.CreatedAt.UTC())
		expect.Equal(t, "unparsed", again.CreatedAt.Unparsed != "", card.CreatedAt.Unparsed != "")
	})
}

func FuzzBaseURL(f *testing.F) {
	for _, seed := range []string{
		"https://api.test", "http://[::1]:80/v1/", " HTTP://API.test/a%2Fb/é ", "https://u:p@api.test", "https://api.test/?", "http://:1", "//api.test", "http://a/%",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if _, err := sursa.NewClient(sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(address)); errors.Is(err, sursa.ErrInvalidArgument) {
			return
		}
		sent := firstRequest(t, sursa.WithAPIKey(testkit.APIKey), sursa.WithBaseURL(address)).URL
		given, err := url.Parse(strings.TrimSpace(address))
		expect.NoError(t, err)
		expect.Equal(t, "origin", sent.Scheme+sent.Host, given.Scheme+given.Host)
		if !strings.HasSuffix(sent.RequestURI(), "/v1/things") || sent.User != nil || sent.RawQuery != "" {
			t.Errorf("the request went to %v, want only a path added", sent)
		}
	})
}

func FuzzAnnouncedReset(f *testing.F) {
	f.Add("30", "", "")
	f.Add("946684860", "", "Sat, 01 Jan 2000 00:00:30 GMT")
	f.Add("99999999999999999999", `"a";r=0;t=1.5, "b";r=0;t=120`, "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "limit=1, remaining=0, reset=.", "never")
	f.Fuzz(func(t *testing.T, reset, field, date string) {
		synctest.Test(t, func(t *testing.T) {
			u := testkit.NewUpstream(0, testkit.Always(testkit.Failure(429, append(testkit.NoneLeft(reset), "RateLimit", field, "Date", date)...)))
			err := testkit.Creates()(t, testkit.NewClient(t, u))
			expect.Is(t, err, sursa.ErrRateLimited)
			expect.Equal(t, "requests", u.Total(), 5)
			expect.Between(t, "RetryAfter", expect.As[*sursa.APIError](t, err).RetryAfter, 0, 2*time.Minute)
			expect.Between(t, "time taken", u.Now(), 0, 10*time.Minute)
		})
	})
}
