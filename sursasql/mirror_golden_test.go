package sursasql_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
)

// The files in testdata are what version 1 stored when its worker was killed, after the API
// key had been rotated and with a Lag of 20 s. Every later release must open them, so never edit them.
func TestMirrorOfVersion1StillOpensAndFinishes(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, address string) {
		file := "testdata/mirror-v1-sqlite.sql"
		if onPostgres(address) {
			file = "testdata/mirror-v1-postgres.sql"
		}
		dump, err := os.ReadFile(file)
		expect.NoError(t, err)
		mustExec(t, testdb.Open(t, address), string(dump))
		inBubble(t, address, finishVersion1)
	})
}

func finishVersion1(t *testing.T, address string) {
	start := time.Now() // of the year 2000, as in every bubble
	pass(3 * time.Second)
	r := newMirrorRig(t, address)
	r.rotateKey()
	for id, number := range map[string]int{"drifted": 2, "edited": 3, "deleted": 4, "edited-late": 6, "deleted-in-doubt": 7} {
		r.acme.AddCards(sursa.Card{ID: fmt.Sprintf("card_%09d", number), ExternalID: id, Title: "v1", BodyMarkdown: "text"})
	}
	r.acme.AddCards(sursa.Card{ID: "card_000000001", ExternalID: "synced", Title: "v1", BodyMarkdown: "text", Metadata: sursa.Metadata{"n": 1}})

	var records []string
	for _, record := range r.records() {
		records = append(records, strings.TrimSpace(fmt.Sprintf("%s %s %s%.21s", record.ExternalID, record.State, record.CardID, record.Reason)))
	}
	expect.Equal(t, "records", strings.Join(records, "; "), "deleted pending card_000000004; deleted-in-doubt pending; drifted synced card_000000002; "+
		"edited pending card_000000003; edited-late pending; killed pending; new pending; paused pending 500 test.down: no; "+
		"refused refused 422 validation.failed; synced synced card_000000001")
	expect.Equal(t, "status", r.status(), sursasql.MirrorStatus{Synced: 2, Pending: 7, Refused: 1})
	for account, reason := range map[string]string{"blocked": "401 test.revoked: no", "full": "402 test.full: no"} {
		status, err := r.Status(t.Context(), account)
		expect.NoError(t, err)
		expect.Equal(t, account, status, sursasql.MirrorStatus{Pending: 1, Blocked: reason})
	}

	expect.NoError(t, r.Put(t.Context(), nil, "acme", "synced", sursa.UpsertCardRequest{Title: "v1", BodyMarkdown: "text", Metadata: sursa.Metadata{"n": 1}}))
	r.put("v2", "deleted-late")
	r.start()
	r.settle(20 * time.Second)
	expectCards(t, r.acme, "deleted-late=v2 drifted=v1 edited-late=v2 edited=v2 killed=v2 new=v1 paused=v1 synced=v1")
	expectCards(t, r.tenant("blocked"), "a=v1")
	expectCards(t, r.tenant("full"), "a=v1")
	r.expectSent("PUT synced", 0)
	r.expectSent("PUT refused", 0)
	r.expectSent("GET", 1)

	// The stored lease lasts until 12.3 s, and the sends in doubt may run until 21 s or later.
	for request, second := range map[string]float64{
		"PUT new": 12, "DELETE card_000000004": 12, "PUT killed": 17, "PUT deleted-late": 21, "PUT edited-late": 22, "DELETE card_000000007": 22,
	} {
		expect.Between(t, request, r.awaitSent(request, 1, 0)[0].at.Sub(start).Seconds(), second, second+1)
	}

	r.expectDrift(0)
	r.editByHand("drifted")
	r.expectDrift(1)
}
