package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/gen"
)

// provoke gets a 4xx by reading, in the first way that works.
func (c *checker) provoke(ctx context.Context) error {
	if _, err := c.cards.list(ctx, c.mark, 0); isRejection(err) {
		return nil
	}
	if _, _ = c.cards.get(ctx, c.mark); c.last.StatusCode/100 == 4 {
		return nil
	}
	return skip("neither a bad cursor nor an unknown ID gave an error")
}

func (c *checker) checkEnvelope(ctx context.Context) error {
	if err := c.provoke(ctx); err != nil {
		return err
	}
	// APIError would hide a missing field, since it falls back on the header and on detail.
	var body gen.ErrorEnvelope
	_ = json.Unmarshal(c.last.Body, &body) // what cannot be decoded stays empty
	header := c.last.Header.Get("X-Request-Id")
	switch e := body.Error; {
	case e.Code == "" || e.Message == "" || e.RequestID == "":
		return c.fail("error.code, error.message and error.request_id", c.shape(c.last.Body))
	case header != "" && header != e.RequestID:
		return c.fail("error.request_id to equal X-Request-Id", "another ID")
	}
	return nil
}

func (c *checker) checkRequestID(ctx context.Context) error {
	// The reply for a wrong route may be a gateway's, so only a success counts.
	if _, err := c.cards.list(ctx, "", 0); err != nil {
		if _, err := c.webhooks.list(ctx, "", 0); err != nil {
			return skip("neither cards nor webhooks could be listed")
		}
	}
	if c.last.Header.Get("X-Request-Id") == "" {
		return c.fail("an X-Request-Id header", "a reply without one")
	}
	return nil
}

func (c *checker) checkNotFound(ctx context.Context) error {
	// A server may refuse an ID of the wrong form before it looks for it.
	_, err := c.cards.get(ctx, "00000000-0000-4000-8000-000000000000")
	switch {
	case errors.Is(err, sursa.ErrNotFound):
		return nil
	case errors.Is(err, sursa.ErrUnprocessable):
		return skip("the server refused the form of the made-up ID")
	}
	return c.fail("a 404", c.describe(err))
}

func (c *checker) checkBadCursor(ctx context.Context) error {
	_, err := c.cards.list(ctx, c.mark, 0)
	if !isRejection(err) && (c.verdicts["cards.list"] == failed || c.verdicts["cards.paging"] == failed) {
		return skip("it depends on listing and paging cards, which failed")
	}
	return c.expectError(err, http.StatusBadRequest, sursa.CodeCursorInvalid)
}

func (c *checker) checkValidation(ctx context.Context) error {
	var err error
	if c.write {
		_, err = c.cards.make(ctx, c.createTitled(""), c.newName())
	}
	if !c.write || !isRejection(err) && c.verdicts["cards.create"] != passed {
		if _, err = c.client.Search.Query(ctx, sursa.SearchRequest{}); !errors.Is(err, sursa.ErrUnprocessable) {
			return skip("an empty search gave no 422, and no invalid card could be sent")
		}
	}
	if wrong := c.expectError(err, http.StatusUnprocessableEntity, sursa.CodeValidationFailed); wrong != nil {
		return wrong
	}
	if e, ok := errors.AsType[*sursa.APIError](err); ok && len(e.Fields) > 0 {
		if f := e.Fields[0]; f.Path != "" && f.Message != "" && f.Type != "" {
			return nil
		}
	}
	return c.fail("detail to list loc, msg and type", c.shape(c.last.Body))
}

// expectError checks that the latest call failed in a given way.
func (c *checker) expectError(err error, status int, code sursa.Code) error {
	e, ok := errors.AsType[*sursa.APIError](err)
	switch {
	case ok && e.StatusCode == status && e.Code == code:
		return nil
	case ok && e.StatusCode == status && e.Code == "" && c.verdicts["errors.envelope"] == failed:
		return skip("the status is right, but the code depends on errors.envelope, which failed")
	case ok:
		return err
	}
	return c.fail("an error with the code "+string(code), c.describe(err))
}
