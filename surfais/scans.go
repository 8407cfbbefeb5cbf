package surfais

import (
	"cmp"
	"context"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais/gen"
	"github.com/sursa-go/sursa/surfais/internal/routes"
)

// ScanRequest is a queued scan of a brand. ID and Status are assumed, so they may be empty.
//
//	ID, Status     string
//	IdempotencyKey string // the scan queue's own key for the brand and the day, and not the call's
type ScanRequest = gen.ScanRequest

// ScanRequestService asks Surfais to scan a brand.
type ScanRequestService struct{ client *Client }

// Create asks for a scan. On this route, Surfais saves [CodeNoManualScans] and
// [CodeTierNotEntitled] under the idempotency key. When your plan allows the
// scan, send it with a new key.
func (s *ScanRequestService) Create(ctx context.Context, orgID, brandID string, opts ...sursa.CallOption) (*ScanRequest, error) {
	// Surfais documents only idempotency_key here, and not whether it is wrapped in "data".
	var got struct {
		Data           ScanRequest `json:"data"`
		IdempotencyKey string      `json:"idempotency_key"`
	}
	err := clientOf(s).send(ctx, routes.CreateScanRequest(orgID, brandID), nil, &got, func() error {
		got.Data.IdempotencyKey = cmp.Or(got.Data.IdempotencyKey, got.IdempotencyKey)
		return require("data.idempotency_key", got.Data.IdempotencyKey != "" || got.Data.ID != "")
	}, opts)
	if err != nil {
		return nil, err
	}
	return &got.Data, nil
}
