package sursariver

import (
	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/queued"
)

// CreateTextCard returns a job that does what [sursa.CardService.CreateText]
// does. When it succeeds, the ObjectID of its [Result] is the card's ID.
func CreateTextCard(ref string, req sursa.CreateTextCardRequest) (Args, error) {
	return argsFor(ref, queued.CreateTextCard(), req)
}

// UpsertCard returns a job that does what [sursa.CardService.UpsertByExternalID]
// does. When it succeeds, the ObjectID of its [Result] is the card's ID. Give
// all the jobs of one card the same Sequence, or an old one can undo a newer one.
func UpsertCard(ref, externalID string, req sursa.UpsertCardRequest) (Args, error) {
	return argsFor(ref, queued.UpsertCard(externalID), req)
}

// UpdateCard returns a job that does what [sursa.CardService.Update] does.
func UpdateCard(ref, id string, req sursa.UpdateCardRequest) (Args, error) {
	return argsFor(ref, queued.UpdateCard(id), req)
}

// DeleteCard returns a job that does what [sursa.CardService.Delete] does. If the
// API answers 404, the job ends at once with an error that matches [sursa.ErrNotFound]. Its
// outcome is unknown, since an earlier send may have deleted the card, or the API key may not see it.
func DeleteCard(ref, id string) (Args, error) {
	return argsFor(ref, queued.DeleteCard(id), nil)
}

func argsFor(ref string, route queued.Route, in any) (Args, error) {
	if route.Err != nil {
		return Args{}, invalid("%v", route.Err)
	}
	return NewArgs(ref, route.Method, route.Path, in)
}
