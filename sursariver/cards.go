package sursariver

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
)

const (
	createPath = "/v1/cards/text"
	upsertPath = "/v1/cards-by-external-id/"
	cardPath   = "/v1/cards/"
)

// CreateTextCard returns a job that does what [sursa.CardService.CreateText]
// does. When it succeeds, the ObjectID of its [Result] is the card's ID.
func CreateTextCard(ref string, req sursa.CreateTextCardRequest) (Args, error) {
	return NewArgs(ref, http.MethodPost, createPath, req)
}

// UpsertCard returns a job that does what [sursa.CardService.UpsertByExternalID] does, with the card's ID as its
// ObjectID. Its Sequence comes from the external ID, so the upserts of one card stay in order. To order them
// with its updates and deletes too, give them all one Sequence of your own.
func UpsertCard(ref, externalID string, req sursa.UpsertCardRequest) (Args, error) {
	return cardArgs(ref, http.MethodPut, upsertPath, externalID, req)
}

// UpdateCard returns a job that does what [sursa.CardService.Update] does. Its Sequence comes from the card's ID.
func UpdateCard(ref, id string, req sursa.UpdateCardRequest) (Args, error) {
	return cardArgs(ref, http.MethodPatch, cardPath, id, req)
}

// DeleteCard returns a job that does what [sursa.CardService.Delete] does, in the Sequence of the card's updates.
// If the API answers 404, the job ends at once with an error that matches [sursa.ErrNotFound]. Its
// outcome is unknown, since an earlier send may have deleted the card, or the API key may not see it.
func DeleteCard(ref, id string) (Args, error) {
	return cardArgs(ref, http.MethodDelete, cardPath, id, nil)
}

func cardArgs(ref, method, collection, id string, in any) (Args, error) {
	if id == "" || !utf8.ValidString(id) {
		return Args{}, invalid("the card's ID is %q: pass one that is UTF-8 and not empty", id)
	}
	args, err := NewArgs(ref, method, collection+url.PathEscape(id), in)
	if err == nil { // a stored format; hashed, since an ID can be longer than a Sequence may be
		args.Sequence = fmt.Sprintf("%s:%x", path.Base(collection), sha256.Sum256([]byte(id)))
	}
	return args, err
}

// operation returns the name of the typed method that makes the job's request, or "Do".
func (a Args) operation(client *sursa.Client) string {
	switch collection, id := path.Split(a.route()); {
	case client.Protocol().Name != sursa.DefaultProtocol().Name || id == "":
	case a.Method == http.MethodPost && a.route() == createPath:
		return "Cards.CreateText"
	case a.Method == http.MethodPut && collection == upsertPath:
		return "Cards.UpsertByExternalID"
	case a.Method == http.MethodPatch && collection == cardPath:
		return "Cards.Update"
	case a.Method == http.MethodDelete && collection == cardPath:
		return "Cards.Delete"
	}
	return "Do"
}

// asTyped returns the target and the options with which Do has the name and the outcome of the job's typed method.
func (a Args) asTyped(client *sursa.Client) (out any, opts []sursa.CallOption) {
	name, card := a.operation(client), new(sursa.Card)
	if name == "Do" {
		return nil, nil
	} else if a.Method != http.MethodDelete {
		out = card
	}
	return out, []sursa.CallOption{sursa.WithOperation(name), sursa.WithCheck(func() error {
		if out != nil && card.ID == "" {
			return errors.New(`it has no "id"`)
		}
		return nil
	})}
}
