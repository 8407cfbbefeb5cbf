package sursasql

import (
	"context"
	"errors"
	"slices"

	"github.com/sursa-go/sursa"
)

// ErrCardsNotVisible means that a new API key sees none of the cards of the earlier keys, under which
// a [Mirror] has written most of an account's records. It may be the key of another organization.
var ErrCardsNotVisible = errors.New("the API key sees none of the cards that were written under the earlier one: check that it is this account's")

// Verify lists an account's cards, and makes each synced record pending whose card is missing or
// differs from the reply to its last write. It returns how many those are, and [Mirror.Run] then
// mends them. It never touches a card that is not the mirror's.
//
// It ignores records that change meanwhile, and fields that the listing never shows. If the listing
// fails, or with [ErrCardsNotVisible], it changes nothing. It holds about 1 KB for each record while it runs.
func (m *Mirror) Verify(ctx context.Context, account string) (drifted int, err error) {
	if err = m.check(ctx, account); err == nil {
		drifted, err = m.verify(ctx, account)
	}
	return drifted, mirrorError("Mirror.Verify", err)
}

func (m *Mirror) verify(ctx context.Context, account string) (int, error) {
	client, err := m.clientFor(ctx, account)
	if err != nil {
		return 0, err
	}
	var written []row
	err = m.tables.eachRow(ctx, account, func(r row) bool {
		if r.keyScope != "" {
			written = append(written, r)
		}
		return true
	})
	if err != nil {
		return 0, err
	}
	listed := listing{cards: map[string]listedCard{}}
	sees, err := m.list(ctx, account, client, written, listed.add)
	if err != nil {
		return 0, err
	}
	// A few records may already have gone out under a wrong key. That must not get the rest copied after them.
	unseen := 0
	for _, r := range written {
		if !sees[r.keyScope] {
			unseen++
		}
	}
	if unseen > len(written)/2 {
		return 0, ErrCardsNotVisible
	}
	drifted := slices.DeleteFunc(written, func(r row) bool { return r.queue != queueSynced || listed.has(r) && !listed.differs(r) })
	return m.tables.updateUnchanged(ctx, drifted, func(r *row, now instant) {
		if !listed.has(*r) {
			r.cardID = ""
		}
		r.redo(now)
	})
}

// listing is what Verify keeps of an account's cards.
type listing struct {
	cards           map[string]listedCard // by ID
	showsExternalID bool
	showsField      [3]bool
}

type listedCard struct {
	externalID string
	digest     digest
}

func (l *listing) add(card sursa.Card) {
	d := digestOf(card.Title, card.BodyMarkdown, card.Metadata)
	l.cards[card.ID] = listedCard{card.ExternalID, d}
	l.showsExternalID = l.showsExternalID || card.ExternalID != ""
	for i, field := range d {
		l.showsField[i] = l.showsField[i] || field != ""
	}
}

func (l *listing) has(r row) bool {
	card, ok := l.cards[r.cardID]
	return ok && (card.externalID == r.externalID || !l.showsExternalID)
}

func (l *listing) differs(r row) bool { return l.cards[r.cardID].digest.differs(r.reply, l.showsField) }

// list shows each of an account's cards to visit. On the way it learns whether
// the client's API key sees the cards of the keys that wrote some rows.
func (m *Mirror) list(ctx context.Context, account string, client *sursa.Client, rows []row, visit func(sursa.Card)) (sight, error) {
	sees, err := loadSight(ctx, m.tables.db, account, client.KeyScope())
	if err != nil {
		return nil, err
	}
	known := len(sees)
	for card, err := range client.Cards.All(ctx, sursa.ListCardsParams{}) {
		if err != nil {
			return nil, err
		}
		visit(card)
		for len(rows) > 0 && sees.covers(rows[0]) {
			rows = rows[1:]
		}
		if len(rows) == 0 {
			continue
		}
		writer, err := m.tables.writerOf(ctx, account, card.ExternalID, card.ID)
		if err != nil {
			return nil, err
		}
		if writer != "" {
			sees[writer] = true
		}
	}
	if len(sees) > known {
		err = m.tables.inTx(ctx, func(ctx context.Context, tx mirrorTx) error {
			return tx.saveSight(ctx, account, client.KeyScope(), sees)
		})
	}
	return sees, err
}

const reasonNotVisible = "this API key has not listed any card that was written under the earlier one, so it cannot tell whether the card is gone: check that it is this account's"

// findDeletes serves all the deletes of an account that have no usable ID, with one listing.
// Each gets its card's ID, or ends if there is no card. The error is the database's.
func (m *Mirror) findDeletes(ctx context.Context, account string, client *sursa.Client) (result, error) {
	sees, err := loadSight(ctx, m.tables.db, account, client.KeyScope())
	if err != nil {
		return result{}, err
	}
	rows, err := m.tables.deletesToGo(ctx, account)
	if rows = slices.DeleteFunc(rows, sees.canDelete); len(rows) == 0 {
		return result{}, err
	}
	cardIDs := make(map[string]string, len(rows))
	for _, r := range rows {
		cardIDs[r.externalID] = ""
	}
	sees, err = m.list(ctx, account, client, rows, func(card sursa.Card) {
		if _, isWanted := cardIDs[card.ExternalID]; isWanted {
			cardIDs[card.ExternalID] = storableText(card.ID)
		}
	})
	res := resultOf(ctx, err)
	if res.kind == interrupted {
		return res, nil
	}
	_, err = m.tables.updateUnchanged(ctx, rows, func(r *row, now instant) {
		switch {
		case res.kind != succeeded:
			r.fail(res, now)
		case !sees.covers(*r):
			r.fail(result{kind: failed, reason: reasonNotVisible}, now)
		case cardIDs[r.externalID] == "":
			r.endDelete()
		default:
			r.cardID, r.keyScope, r.doubtScope = cardIDs[r.externalID], client.KeyScope(), ""
			r.pause = pause{until: now}
		}
	})
	return res, err
}
