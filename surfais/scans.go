package surfais

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/surfais/gen"
)

// ScanRequest is a queued scan of a brand.
//
//	ID, Status     string // assumed
//	IdempotencyKey string // the scan queue's own key for the brand and the day, not the call's
type ScanRequest = gen.ScanRequest

// ScanRequestService is [Client.ScanRequests].
type ScanRequestService struct{ client *Client }

// Create asks for a scan. Here [CodeNoManualScans] and [CodeTierNotEntitled] are
// saved under the key: once the plan allows the scan, use a new one.
func (s *ScanRequestService) Create(ctx context.Context, orgID, brandID string, opts ...sursa.CallOption) (*ScanRequest, error) {
	return call(ctx, s.client, endpoint.Request{
		Name: "ScanRequests.Create", Method: http.MethodPost,
		Route: "/v1/orgs/{org_id}/brands/{brand_id}/scan-requests", IDs: []string{orgID, brandID},
	}, func(r *ScanRequest) error { return endpoint.Require("data.id", r.ID != "") }, opts)
}
