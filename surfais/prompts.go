package surfais

import (
	"context"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais/gen"
	"github.com/sursa-go/sursa/surfais/internal/routes"
)

// Prompt is a question that Surfais tracks for a brand. BrandID, Text and
// Countries are assumed.
//
//	ID            string
//	Active        bool
//	BrandID, Text string
//	Countries     []string
type Prompt = gen.Prompt

// CreatePromptRequest describes a new prompt.
//
//	BrandID, Text string
//	Countries     []string // such as "GB"; left out if empty
type CreatePromptRequest = gen.CreatePromptRequest

// PromptService creates and deletes prompts.
type PromptService struct{ client *Client }

// Create creates a prompt. If the prompt already exists, the error matches
// [CodeConflict], and [ExistingID] returns its ID.
func (s *PromptService) Create(ctx context.Context, orgID string, req CreatePromptRequest, opts ...sursa.CallOption) (*Prompt, error) {
	return fetch(ctx, clientOf(s), routes.CreatePrompt(orgID), req, checkPrompt, opts)
}

func checkPrompt(p *Prompt) error { return require("data.id", p.ID != "") }

// Delete deletes a prompt. It is sent with an idempotency key, so a retry gets
// the first attempt's reply, and a 404 always means [sursa.ErrNotFound].
// The route is assumed.
func (s *PromptService) Delete(ctx context.Context, orgID, promptID string, opts ...sursa.CallOption) error {
	return clientOf(s).send(ctx, routes.DeletePrompt(orgID, promptID), nil, nil, func() error { return nil }, opts)
}
