package sursasql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
)

// Mirror keeps Sursa's cards equal to your records. Say what each card should be with
// [Mirror.Put] and [Mirror.Delete], and [Mirror.Run] works until that is so, through any
// crash or outage. It is safe for concurrent use.
type Mirror struct {
	config MirrorConfig
	tables *mirrorTables
}

// MirrorConfig holds the settings of a [Mirror]. Only ClientFor is required.
type MirrorConfig struct {
	// ClientFor returns the client of an account, which is your own name for a Sursa organization.
	// It is called concurrently, whenever an account has new work and every few seconds while that
	// lasts, so that a new API key takes effect. Keep your clients, or derive them with [sursa.Client.With].
	// Its context ends after 30 s, or when it returns.
	ClientFor func(ctx context.Context, account string) (*sursa.Client, error)
	// Lag is the longest that an abandoned request can take to run. After one, the record's
	// other writes wait that long, so that it cannot undo them. The default is 2 minutes.
	Lag time.Duration
	// Logger is told of failures. By default nothing is logged.
	Logger *slog.Logger
}

// MirrorStatus counts the records of an account by their [State].
type MirrorStatus struct {
	Synced, Pending, Refused int
	// Blocked says why the account is held up, such as a revoked API key or a full plan, or is empty.
	// For an error of the API it starts with the status and the code. The mirror goes on by itself once the cause has gone.
	Blocked string
}

// Record is what a [Mirror] knows of one card.
type Record struct {
	ExternalID, CardID string // CardID is empty until the API has given it
	State              State
	Reason             string // why the last try failed, in the form of [MirrorStatus.Blocked]
}

// State says how far a [Record] has come.
type State string

const (
	// StateSynced means that the card has the record's latest content.
	StateSynced State = "synced"
	// StatePending means that the record's latest content, or its delete, has yet to reach the API.
	StatePending State = "pending"
	// StateRefused means that the API found the content invalid. It is not sent again until the next [Mirror.Put].
	StateRefused State = "refused"
)

// NewMirror returns a mirror on SQLite or PostgreSQL. It creates its tables, whose names start
// with sursa_, if they are missing. Any number of processes may share the database.
func NewMirror(ctx context.Context, db *sql.DB, config MirrorConfig) (*Mirror, error) {
	const operation = "NewMirror"
	switch {
	case config.ClientFor == nil:
		return nil, mirrorError(operation, invalid("MirrorConfig.ClientFor is nil: give a function that returns an account's client"))
	case config.Lag < 0:
		return nil, mirrorError(operation, invalid("MirrorConfig.Lag is negative: make it positive, or zero for the default"))
	}
	config.Lag = cmp.Or(config.Lag, 2*time.Minute)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	tables, err := openMirrorTables(ctx, db)
	if err != nil {
		return nil, mirrorError(operation, err)
	}
	return &Mirror{config, tables}, nil
}

// Put records what the card with an external ID should hold. It sends nothing, and takes effect when tx
// commits, or at once if tx is nil. If the content has not changed it does nothing, unless that was refused.
//
// The account and the ID are each 1 to 1,000 bytes of UTF-8 with no NUL, and the ID is not "." or "..".
// The content is at most 32 MiB of JSON. Anything else gives an error that matches
// [sursa.ErrInvalidArgument], and leaves tx usable.
func (m *Mirror) Put(ctx context.Context, tx *sql.Tx, account, externalID string, card sursa.UpsertCardRequest) error {
	content, err := encodeCard(card)
	if err = cmp.Or(m.check(ctx, account), checkExternalID(externalID), err); err == nil {
		err = m.tables.want(ctx, tx, account, externalID, content)
	}
	return mirrorError("Mirror.Put", err)
}

// Delete records that there should be no card with an external ID, whoever made it. It takes
// effect as [Mirror.Put] does, and removes the record's content from the tables.
//
// A card that the mirror wrote is deleted by its ID. If someone may have replaced it by hand, call [Mirror.Verify] first.
func (m *Mirror) Delete(ctx context.Context, tx *sql.Tx, account, externalID string) error {
	err := cmp.Or(m.check(ctx, account), checkExternalID(externalID))
	if err == nil {
		err = m.tables.want(ctx, tx, account, externalID, nil)
	}
	return mirrorError("Mirror.Delete", err)
}

// Status counts an account's records. A delete counts as pending until it is done.
func (m *Mirror) Status(ctx context.Context, account string) (status MirrorStatus, err error) {
	if err = m.check(ctx, account); err == nil {
		status, err = m.tables.status(ctx, account)
	}
	return status, mirrorError("Mirror.Status", err)
}

// Records lists an account's records, with its pending deletes, in the byte order of their IDs.
// The loop may use the mirror and the database. An error ends it.
func (m *Mirror) Records(ctx context.Context, account string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := m.check(ctx, account)
		var clientError string
		if err == nil {
			clientError, err = m.tables.clientError(ctx, account)
		}
		if err == nil {
			err = m.tables.eachRow(ctx, account, func(r row) bool {
				if r.queue.state() == StatePending {
					r.reason = cmp.Or(clientError, r.reason)
				}
				return r.queue == queueGone || yield(Record{r.externalID, r.cardID, r.queue.state(), r.reason}, nil)
			})
		}
		if err != nil {
			yield(Record{}, mirrorError("Mirror.Records", err))
		}
	}
}

func (m *Mirror) check(ctx context.Context, account string) error {
	return cmp.Or(m.checkSetUp(ctx), checkName("the account", account))
}

func (m *Mirror) checkSetUp(ctx context.Context) error {
	switch {
	case m == nil || m.tables == nil:
		return invalid("the mirror did not come from NewMirror")
	case ctx == nil:
		return invalid("the context is nil")
	}
	return nil
}

func checkExternalID(id string) error {
	if id == "." || id == ".." {
		return invalid(`the external ID is "." or "..", which cannot be part of a URL`)
	}
	return checkName("the external ID", id)
}

func checkName(what, name string) error {
	if !isStorable(name) {
		return invalid(what + " must be 1 to 1,000 bytes of UTF-8 with no NUL")
	}
	return nil
}

// isStorable reports whether PostgreSQL takes a text as part of a key.
func isStorable(text string) bool {
	return text != "" && len(text) <= 1000 && utf8.ValidString(text) && !strings.Contains(text, "\x00")
}

func invalid(reason string) error {
	return fmt.Errorf("%w: %w", sursa.ErrInvalidArgument, errors.New(reason))
}

// mirrorError returns nil for nil.
func mirrorError(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sursasql: %s: %w", operation, err)
}
