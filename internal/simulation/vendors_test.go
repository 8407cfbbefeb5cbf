package simulation

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
	"github.com/sursa-go/sursa/sursatest"
)

// write is a create with no guard against duplicates but its key. It returns the new ID.
type write func(ctx context.Context, valid bool, opts ...sursa.CallOption) (string, error)

type vendor interface {
	http.Handler
	Requests() []sursatest.Request

	// connect makes a client, as a process does when it starts.
	connect(opts ...sursa.ClientOption) (write, error)
	// trouble makes a request that is about to arrive slow, or makes it fail.
	trouble(*rand.Rand)
	// held returns the IDs of the objects that exist.
	held() map[string]bool
	// longestOutage is how late a restart may come.
	longestOutage() time.Duration
}

type sursaVendor struct{ *sursatest.Fake }

func (sursaVendor) connect(opts ...sursa.ClientOption) (write, error) {
	client, err := sursa.NewClient(opts...)
	return func(ctx context.Context, valid bool, opts ...sursa.CallOption) (string, error) {
		var req sursa.CreateTextCardRequest
		if valid {
			req.Title = "Refunds"
		}
		card, err := client.Cards.CreateText(ctx, req, opts...)
		if err != nil {
			return "", err
		}
		return card.ID, nil
	}, err
}

func (v sursaVendor) trouble(d *rand.Rand) { v.Inject(sursatest.Fault{Hold: upTo(d, 4*time.Minute)}) }

func (v sursaVendor) held() map[string]bool {
	ids := map[string]bool{}
	for _, card := range v.Cards() {
		ids[card.ID] = true
	}
	return ids
}

// Past the key's lifetime, which the client must notice.
func (sursaVendor) longestOutage() time.Duration { return 30 * time.Hour }

type surfaisVendor struct{ *surfaistest.Fake }

func (surfaisVendor) connect(opts ...sursa.ClientOption) (write, error) {
	client, err := surfais.NewClient(opts...)
	return func(ctx context.Context, valid bool, opts ...sursa.CallOption) (string, error) {
		brand := "unknown"
		if valid {
			brand = surfaistest.BrandID
		}
		scan, err := client.ScanRequests.Create(ctx, surfaistest.OrgID, brand, opts...)
		if err != nil {
			return "", err
		}
		return scan.ID, nil
	}, err
}

func (v surfaisVendor) trouble(d *rand.Rand) {
	switch d.IntN(8) {
	case 0:
		v.Inject(surfaistest.Fault{AfterApply: true, Status: http.StatusBadGateway, StickKey: true})
	case 1:
		v.FailWrites(1, http.StatusInternalServerError, "internal")
	case 2, 3, 4:
		v.FailWrites(1+d.IntN(3), http.StatusConflict, surfais.CodePromptWritesBusy)
	default:
		v.Inject(surfaistest.Fault{Hold: upTo(d, 4*time.Minute)})
	}
}

func (v surfaisVendor) held() map[string]bool {
	ids := map[string]bool{}
	for _, scan := range v.ScanRequests() {
		ids[scan.ID] = true
	}
	return ids
}

// Within the fake's key lifetime. Surfais publishes none, so the promise ends there.
func (surfaisVendor) longestOutage() time.Duration { return 5 * time.Hour }
