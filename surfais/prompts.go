package surfais

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/surfais/gen"
)

// Prompt is a question that is tracked for a brand.
//
//	ID            string
//	Active        bool
//	BrandID, Text string   // assumed
//	Countries     []string // assumed
type Prompt = gen.Prompt

// CreatePromptRequest is a new prompt.
//
//	BrandID, Text string
//	Countries     []string // such as "GB"; left out if empty
type CreatePromptRequest = gen.CreatePromptRequest

// PromptService is [Client.Prompts].
type PromptService struct{ client *Client }

// Create creates a prompt. If it already exists the error is [CodeConflict], and
// [ExistingID] gives its ID.
func (s *PromptService) Create(ctx context.Context, orgID string, req CreatePromptRequest, opts ...sursa.CallOption) (*Prompt, error) {
	return call(ctx, clientOf(s), endpoint.Request{
		Name: "Prompts.Create", Method: http.MethodPost, Route: "/v1/orgs/{org_id}/prompts", IDs: []string{orgID}, Body: req,
	}, func(p *Prompt) error { return endpoint.Require("data.id", p.ID != "") }, opts)
}

// Delete deletes a prompt, under a key, so a 404 is always [sursa.ErrNotFound].
// The route is assumed.
func (s *PromptService) Delete(ctx context.Context, orgID, promptID string, opts ...sursa.CallOption) error {
	return endpoint.Into(ctx, clientOf(s).Do, endpoint.Request{
		Name: "Prompts.Delete", Method: http.MethodDelete, Route: "/v1/orgs/{org_id}/prompts/{prompt_id}", IDs: []string{orgID, promptID},
	}, nil, opts)
}
