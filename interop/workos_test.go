package interop_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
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

// findOrganisation reports whether an organisation has exactly that name. The search also matches a part of a name.
func findOrganisation(ctx context.Context, via *http.Client, url, name string) (bool, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/organizations?limit=100&order=asc&search="+name, nil)
	if err != nil {
		return false, err
	}
	req.Header.Set("Authorization", "Bearer sk_test_default")
	resp, err := via.Do(req)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return false, errors.New(resp.Status)
	}
	type named struct{ Name string }
	var page struct {
		Data []named
		More struct{ After string } `json:"list_metadata"`
	}
	if err := json.NewDecoder(resp.Body).Decode(&page); err != nil {
		return false, err
	}
	found := slices.Contains(page.Data, named{name})
	if !found && page.More.After != "" {
		return false, errors.New("the search has more than one page, so its first proves nothing")
	}
	return found, nil
}

func TestSettleLeavesNoOrganisationUnknown(t *testing.T) {
	const writes, neverLetThrough = 200, 20
	c := workOS(organisation, 1)
	control, unsettled := c.run(t, writes, mixedFaults, false), c.run(t, writes, mixedFaults, true)
	c.lookup = func(url string, via *http.Client, write int) sursa.Lookup {
		return sursa.Lookup{Lag: 3 * time.Second, Find: func(ctx context.Context) (bool, error) {
			return findOrganisation(ctx, via, url, ref(write))
		}}
	}
	ours := c.run(t, writes, mixedFaults, true)
	t.Logf("%d writes: with Settle %+v, with Track alone %+v, and without the SDK %+v", writes, ours, unsettled, control)
	expect.Equal(t, "with Settle", ours, tally{stored: writes - neverLetThrough})
	expect.Between(t, "unknown with Track alone", unsettled.unknown, writes/2, writes)
	expect.Between(t, "duplicates without the SDK", control.duplicates, 1, writes)
}
