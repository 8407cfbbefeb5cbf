package sursasql

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sursa-go/sursa"
)

// send is one upsert or delete.
type send struct {
	externalID string
	revision   int64
	note       note
	content    []byte // of an upsert
	target     string // the card that a delete removes

	// These are complete once it has run.
	signal
	doubts        doubts
	cardID, reply string // of an upsert that succeeded
}

func (s *send) run(ctx context.Context, client *sursa.Client) {
	// A call that succeeds may have abandoned an attempt on its way.
	watch := sursa.WithAttemptHook(func(_ context.Context, a sursa.Attempt) {
		s.doubts.mayBeRunning = s.doubts.mayBeRunning || a.MayBeRunning
	})
	var err error
	if s.note.hash == hashOfDelete {
		err = s.delete(ctx, client, watch)
	} else {
		err = s.upsert(ctx, client, watch)
	}
	s.doubts.mayHaveWritten = sursa.OutcomeOf(err) != sursa.OutcomeNotApplied
}

func (s *send) upsert(ctx context.Context, client *sursa.Client, watch sursa.CallOption) error {
	content, err := decodeCard(s.content)
	s.content = nil
	if err != nil {
		s.result = result{kind: refused, reason: reasonOf(err)}
		return err
	}
	card, err := client.Cards.UpsertByExternalID(ctx, s.externalID, content, watch)
	if s.result = resultOf(ctx, err); err == nil && isStorable(card.ID) {
		s.cardID, s.reply = card.ID, digestOfReply(content, card)
	}
	if isFromAPI(err, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity) {
		s.kind = refused
	}
	return err
}

func (s *send) delete(ctx context.Context, client *sursa.Client, watch sursa.CallOption) error {
	err := client.Cards.Delete(ctx, s.target, watch)
	if s.result = resultOf(ctx, err); isFromAPI(err, http.StatusNotFound) {
		s.result = result{kind: succeeded} // the key is known to see the card, so it is gone
	}
	return err
}

// isFromAPI reports whether err is one of some statuses, with a code. A gateway gives none.
func isFromAPI(err error, statuses ...int) bool {
	e, ok := errors.AsType[*sursa.APIError](err)
	return ok && e.Code != "" && slices.Contains(statuses, e.StatusCode)
}

func resultOf(ctx context.Context, err error) result {
	if sursa.OutcomeOf(err) == sursa.OutcomeApplied {
		return result{kind: succeeded}
	}
	if ctx.Err() != nil {
		return result{kind: interrupted}
	}
	res := result{kind: failed, reason: reasonOf(err)}
	if e, ok := errors.AsType[*sursa.APIError](err); ok {
		res.retryAfter = e.RetryAfter
		switch e.StatusCode {
		case http.StatusUnauthorized, http.StatusTooManyRequests:
			res.kind = accountFailed
		case http.StatusPaymentRequired:
			res.kind = planIsFull
		}
	}
	return res
}

// reasonOf leaves out what differs from call to call, so that records with one cause have one reason.
func reasonOf(err error) string {
	if e, ok := errors.AsType[*sursa.APIError](err); ok {
		err = &sursa.APIError{StatusCode: e.StatusCode, Code: e.Code, Message: e.Message, Fields: e.Fields}
	} else if e, ok := errors.AsType[*sursa.CallError](err); ok && e.Err != nil {
		err = e.Err
	}
	return storableText(err.Error())
}

func storableText(text string) string {
	const limit = 1000
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", " "), "")
}
