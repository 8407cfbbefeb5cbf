package main

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strconv"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursariver"
)

type article struct {
	id, account, title, body string

	deleted        bool
	cardID         string
	version, tried int
}

var errNoArticle = errors.New("the account has no such article, or has deleted it")

// change runs a statement on one article, and returns the new row. The row stays
// locked until the transaction ends, which keeps the article's jobs in order.
func change(ctx context.Context, tx *sql.Tx, statement string, values ...any) (a article, err error) {
	row := tx.QueryRowContext(ctx, statement+" RETURNING id, account, title, body, deleted, card_id, version, tried", values...)
	err = row.Scan(&a.id, &a.account, &a.title, &a.body, &a.deleted, &a.cardID, &a.version, &a.tried)
	if errors.Is(err, sql.ErrNoRows) {
		return a, errNoArticle
	}
	return a, err
}

// save creates or edits an article, and queues the write in the same transaction.
func (s *store) save(ctx context.Context, account, id, title, body string) error {
	return s.inTx(ctx, func(tx *sql.Tx) error {
		a, err := change(ctx, tx, `
			INSERT INTO articles (account, id, title, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (id) DO UPDATE SET title = $3, body = $4, version = articles.version + 1
			WHERE articles.account = $1 AND NOT articles.deleted`, account, id, title, body)
		if err != nil {
			return err
		}
		return s.enqueue(ctx, tx, a)
	})
}

// delete keeps the article's row as a tombstone, since the card's ID may still be on its way.
func (s *store) delete(ctx context.Context, account, id string) error {
	return s.inTx(ctx, func(tx *sql.Tx) error {
		a, err := change(ctx, tx, `
			UPDATE articles SET deleted = TRUE, title = '', body = '', version = version + 1
			WHERE account = $1 AND id = $2 AND NOT deleted`, account, id)
		if err != nil {
			return err
		}
		return s.enqueue(ctx, tx, a)
	})
}

// enqueue queues the write that brings a card into line with its article.
func (s *store) enqueue(ctx context.Context, tx *sql.Tx, a article) (err error) {
	var args sursariver.Args
	ref := strconv.Itoa(a.version)
	switch {
	case !a.deleted:
		args, err = sursariver.UpsertCard(ref, a.id, sursa.UpsertCardRequest{Title: a.title, BodyMarkdown: a.body})
	case a.cardID != "":
		args, err = sursariver.DeleteCard(ref, a.cardID)
	default:
		// A delete needs the card's ID, and the earlier upserts may fail without telling
		// it. This blank one overtakes them, and onResult deletes the card that it names.
		args, err = sursariver.UpsertCard(ref, a.id, sursa.UpsertCardRequest{Title: "Deleted"})
	}
	if err != nil {
		return err
	}
	args.Account = a.account
	args.Sequence = a.id
	_, err = s.queue.InsertTx(ctx, tx, args, &river.InsertOpts{Queue: queueOf(a.account)})
	return err
}

// onResult notes how a job ended, and queues any write that is still needed. It is safe to repeat.
func (s *store) onResult(ctx context.Context, r sursariver.Result) error {
	version, err := strconv.Atoi(r.Args.Ref)
	if err != nil {
		return err
	}
	return s.inTx(ctx, func(tx *sql.Tx) error {
		a, err := change(ctx, tx, `UPDATE articles SET tried = CASE WHEN tried < $2 THEN $2 ELSE tried END WHERE id = $1`,
			r.Args.Sequence, version)
		if err != nil {
			return err
		}
		newCard := r.Args.Method == http.MethodPut && r.ObjectID != "" && r.ObjectID != a.cardID
		if newCard {
			a.cardID = r.ObjectID
		} else if deletes(r.Args, a.cardID) && (r.Err == nil || errors.Is(r.Err, sursa.ErrNotFound)) {
			a.cardID = "" // a 404 also means that the card is gone
		}
		if _, err := tx.ExecContext(ctx, `UPDATE articles SET card_id = $2 WHERE id = $1`, a.id, a.cardID); err != nil {
			return err
		}
		// An old version ends after a newer one if it was redriven just as the article changed.
		outOfOrder := version < a.tried
		if outOfOrder || (a.deleted && newCard) {
			return s.enqueue(ctx, tx, a)
		}
		return nil
	})
}

// deletes reports whether a job is the delete of that card.
func deletes(args sursariver.Args, cardID string) bool {
	return args.Method == http.MethodDelete && path.Base(args.Path) == url.PathEscape(cardID)
}

// progress counts an account's articles, and those of them that have a card.
func (s *store) progress(ctx context.Context, account string) (done, total int, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT count(nullif(card_id, '')), count(*) FROM articles WHERE account = $1 AND NOT deleted`,
		account).Scan(&done, &total)
	return done, total, err
}
