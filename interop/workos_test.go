package interop_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/protocols"
)

// route returns the path and the body of a write.
type route func(organisationID, ref string) (path, body string)

func auditEvent(organisationID, ref string) (path, body string) {
	return "/audit_logs/events", fmt.Sprintf(`{"organization_id":%q,"event":{"action":"user.signed_in","occurred_at":"2026-01-01T00:00:00Z",`+
		`"actor":{"type":"user","id":%q},"targets":[{"type":"team","id":"1"}],"context":{"location":"127.0.0.1"}}}`, organisationID, ref)
}

func organisation(_, ref string) (path, body string) {
	return "/organizations", fmt.Sprintf(`{"name":%q}`, ref)
}

func postToWorkOS(ctx context.Context, via *http.Client, url, body string) (id string, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer sk_test_default")
	req.Header.Set("Content-Type", "application/json")
	resp, err := via.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return "", errors.New(resp.Status)
	}
	var reply struct{ ID string }
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply.ID, err
}

// workOS is plain net/http, which tries each write that often.
func workOS(r route, tries int) counterpart {
	return counterpart{
		protocol: protocols.WorkOS(),
		start: func(t *testing.T) (string, func() []string) {
			t.Setenv("WORKOS_EMULATE_DISABLE_UPDATE_CHECK", "1")
			addrs := startNode(t, "workos/server.mjs")
			return addrs[0], func() []string { return listAt(t, "http://"+addrs[1]) }
		},
		connect: func(t *testing.T, url string, via *http.Client) create {
			organisationID, err := postToWorkOS(t.Context(), &http.Client{}, url+"/organizations", `{"name":"The events' own"}`)
			noError(t, err)
			return func(ctx context.Context, write int) (err error) {
				path, body := r(organisationID, ref(write))
				for range tries {
					if _, err = postToWorkOS(ctx, via, url+path, body); err == nil {
						break
					}
				}
				return err
			}
		},
	}
}
