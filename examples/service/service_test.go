package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// withService runs a test on the fake clock. Its post function checks the status of a request, and that it came in time.
func withService(t *testing.T, test func(t *testing.T, s *service, api *sursatest.Server, post func(tenant, title string, want int))) {
	synctest.Test(t, func(t *testing.T) {
		api := sursatest.NewServer(t)
		s, err := newService(api.Client(), sursatest.NewJournal(), map[string]string{"acme": "key-of-acme", "globex": "key-of-globex"})
		if err != nil {
			t.Fatal(err)
		}
		test(t, s, api, func(tenant, title string, want int) {
			t.Helper()
			req := httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(`{"title":"`+title+`"}`))
			req.Header = http.Header{"X-Tenant": {tenant}, "Idempotency-Key": {"k"}}
			reply, start := httptest.NewRecorder(), time.Now()
			if s.ServeHTTP(reply, req); reply.Code != want || time.Since(start) > 2*time.Second {
				t.Errorf("got %d after %v, want %d: %s", reply.Code, time.Since(start), want, reply.Body)
			}
		})
	})
}

func TestEachTenantsKeyMakesOneCard(t *testing.T) {
	withService(t, func(t *testing.T, _ *service, api *sursatest.Server, post func(string, string, int)) {
		post("acme", "A", 201)
		api.Advance(30 * time.Hour)
		post("acme", "A", 201)
		post("acme", "B", 409)
		post("globex", "A", 201)
		post("nobody", "A", 400)
		if n := len(api.Cards()); n != 2 {
			t.Errorf("%d cards, want 2", n)
		}
	})
}

func TestRefusalSaysThatNothingWasSavedOnlyIfThatIsSo(t *testing.T) {
	withService(t, func(_ *testing.T, _ *service, api *sursatest.Server, post func(string, string, int)) {
		post("acme", "", 422)
		post("globex", "A", 201)
		api.Inject(sursatest.Fault{Status: 429, RetryAfter: time.Minute})
		post("globex", "A", 201) // from the journal
		post("acme", "A", 503)
	})
}

func TestUnknownOutcomeIsListedUntilARepeatDecidesIt(t *testing.T) {
	withService(t, func(t *testing.T, s *service, api *sursatest.Server, post func(string, string, int)) {
		api.Inject(sursatest.Fault{Hold: 10 * time.Second})
		post("acme", "A", 202)
		api.Inject(sursatest.Fault{Status: 401})
		post("acme", "A", 202) // a refusal now does not undo the first try
		post("acme", "B", 409)
		if names, err := s.unknown(t.Context()); err != nil || len(names) != 1 {
			t.Errorf("unknown: %q and error %v, want one note", names, err)
		}

		time.Sleep(time.Minute)
		post("acme", "A", 201)
		if names, err := s.unknown(t.Context()); err != nil || len(names) != 0 || len(api.Cards()) != 1 {
			t.Errorf("unknown: %q and error %v, with %d cards", names, err, len(api.Cards()))
		}
	})
}

func TestChatOutlastsTheHandlersTimeouts(t *testing.T) {
	withService(t, func(t *testing.T, s *service, api *sursatest.Server, _ func(string, string, int)) {
		api.Inject(sursatest.Fault{Hold: 3 * time.Second})
		req := httptest.NewRequestWithContext(t.Context(), "GET", "/chat?q=a%0Ab", nil)
		req.Header.Set("X-Tenant", "acme")
		reply := httptest.NewRecorder()
		s.chat(reply, req)
		if want := `"text":"a\nb"}` + "\n\nevent: done\n"; !strings.Contains(reply.Body.String(), want) || len(api.Requests()) != 1 {
			t.Errorf("after %d requests the browser got %q, want %q in it", len(api.Requests()), reply.Body, want)
		}
	})
}

func TestChatPassesOnItsSourcesAndConversationID(t *testing.T) {
	withService(t, func(t *testing.T, s *service, api *sursatest.Server, _ func(string, string, int)) {
		api.SetChat(func(sursa.ChatRequest) sursa.ChatAnswer {
			return sursa.ChatAnswer{Text: "Yes.", ConversationID: "c1", Sources: []sursa.ChatSource{{CardID: "card_1", Title: "Refunds"}}}
		})
		req := httptest.NewRequestWithContext(t.Context(), "GET", "/chat?q=a", nil)
		req.Header.Set("X-Tenant", "acme")
		reply := httptest.NewRecorder()
		s.chat(reply, req)
		for _, want := range []string{`"text":"Yes."`, `"sources":[{"card_id":"card_1","title":"Refunds"}]`, `"conversation_id":"c1"`} {
			if !strings.Contains(reply.Body.String(), want) {
				t.Errorf("the browser got %q, want %s in it", reply.Body, want)
			}
		}
	})
}
