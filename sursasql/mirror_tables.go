package sursasql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sursa-go/sursa/sursasql/internal/database"
)

// mirrorVersion1 is a stored format. The types row and health say what the columns mean.
func mirrorVersion1(db database.DB) string {
	name := db.Pick(`TEXT COLLATE "C"`, `TEXT`) + ` NOT NULL`
	const text, number = `TEXT NOT NULL DEFAULT ''`, `BIGINT NOT NULL DEFAULT 0`
	return `CREATE TABLE sursa_mirror_records (
			account ` + name + `, external_id ` + name + `,
			hash ` + text + `, revision ` + number + `, queue ` + number + `,
			reason ` + text + `, due ` + number + `, failures ` + number + `,
			card_id ` + text + `, key_scope ` + text + `, reply ` + text + `, doubt_scope ` + text + `,
			sending_id ` + number + `, sending_hash ` + text + `, sending_scope ` + text + `,
			late_hash ` + text + `, late_until ` + number + `,
			content ` + db.Pick(`BYTEA`, `BLOB`) + `,
			PRIMARY KEY (account, external_id));
		CREATE INDEX sursa_mirror_by_queue ON sursa_mirror_records (account, queue, due);
		CREATE INDEX sursa_mirror_with_work ON sursa_mirror_records (account) WHERE queue > 0;
		CREATE TABLE sursa_mirror_accounts (
			account ` + name + ` PRIMARY KEY, holder ` + number + `, lease_until ` + number + `,
			blocked_reason ` + text + `, blocked_until ` + number + `, blocked_failures ` + number + `,
			full_reason ` + text + `, full_until ` + number + `, full_failures ` + number + `,
			streak ` + number + `);
		CREATE TABLE sursa_mirror_keys (
			account ` + name + `, key_scope ` + name + `, sees ` + name + `,
			PRIMARY KEY (account, key_scope, sees))`
}

// mirrorTables has the SQL that needs no transaction of a worker's.
type mirrorTables struct {
	db database.DB
	// writer queues this process's transactions on SQLite, where one that waits for the lock sleeps and can starve.
	writer chan struct{}
}

func openMirrorTables(ctx context.Context, plain *sql.DB) (*mirrorTables, error) {
	db, err := database.Open(ctx, plain)
	if err != nil {
		return nil, err
	}
	return &mirrorTables{db, make(chan struct{}, 1)}, db.Migrate(ctx, "mirror", mirrorVersion1(db))
}

// write runs f in this process's turn to write.
func (t *mirrorTables) write(ctx context.Context, f func() error) error {
	if !t.db.IsPostgres {
		select {
		case t.writer <- struct{}{}:
			defer func() { <-t.writer }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return f()
}

// editDelay lets a burst of edits go as one request, and a burst of deletes share one listing.
const editDelay = 500 * time.Millisecond

// want stores a record's content, which is nil for a delete. It is row.schedule in SQL, and touches no other row.
func (t *mirrorTables) want(ctx context.Context, tx *sql.Tx, account, externalID string, content []byte) error {
	hash, q, delay := hashOfDelete, queueDelete, editDelay
	if content != nil {
		hash, q, delay = hashOf(content), queueNew, 0
	}
	soon := fmt.Sprintf(`%s + %d`, t.db.Now(`$1`), editDelay)
	//nolint:gosec // only constants are joined
	query := `INSERT INTO sursa_mirror_records AS r (due, account, external_id, hash, revision, queue, content)
		VALUES (` + t.db.Now(`$1`) + ` + $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (account, external_id) DO UPDATE SET
			hash = excluded.hash, revision = excluded.revision, content = excluded.content, reason = '', failures = 0,
			queue = CASE WHEN excluded.queue = 2 AND r.card_id <> '' THEN 1 ELSE excluded.queue END,
			due = ` + t.db.Pick(`GREATEST`, `max`) + `(
				CASE WHEN r.queue > 0 AND r.sending_id = 0 AND r.due < ` + soon + ` THEN r.due ELSE ` + soon + ` END,
				CASE WHEN r.late_hash = excluded.hash THEN 0 ELSE r.late_until END)
		WHERE r.hash <> excluded.hash OR r.queue IN (-1, 4)`
	args := []any{time.Now().UnixNano(), int64(delay), account, externalID, hash, newID(), q, content}
	if tx != nil {
		_, err := tx.ExecContext(ctx, query, args...)
		return err
	}
	return t.write(ctx, func() error {
		_, err := t.db.ExecContext(ctx, query, args...)
		return explain(ctx, err)
	})
}

func (t *mirrorTables) status(ctx context.Context, account string) (s MirrorStatus, err error) {
	const count = `(SELECT count(*) FROM sursa_mirror_records WHERE account = $1 AND queue `
	var newCards int
	var blocked, planFull sql.NullString
	err = t.db.QueryRowContext(ctx, `SELECT `+count+`= 0), `+count+`BETWEEN 1 AND 3), `+count+`= -1), `+count+`= 2),
		(SELECT blocked_reason FROM sursa_mirror_accounts WHERE account = $1), (SELECT full_reason FROM sursa_mirror_accounts WHERE account = $1)`,
		account).Scan(&s.Synced, &s.Pending, &s.Refused, &newCards, &blocked, &planFull)
	if blocked.String != "" && s.Pending > 0 {
		s.Blocked = blocked.String
	} else if newCards > 0 {
		s.Blocked = planFull.String
	}
	return s, err
}

// clientError returns the error from ClientFor that blocks an account, or "". No record is tried meanwhile, so none has it.
func (t *mirrorTables) clientError(ctx context.Context, account string) (string, error) {
	reasons, err := collect(ctx, t.db, oneColumn[string],
		`SELECT blocked_reason FROM sursa_mirror_accounts WHERE account = $1 AND blocked_reason LIKE 'ClientFor%'`, account)
	return strings.Join(reasons, ""), err
}

const (
	rowColumns = `account, external_id, hash, revision, queue, reason, due, failures, card_id, key_scope, reply, doubt_scope,
		sending_id, sending_hash, sending_scope, late_hash, late_until`
	selectRows = `SELECT ` + rowColumns + ` FROM sursa_mirror_records WHERE account = $1 `
)

// columns returns pointers to the fields, in the order of rowColumns.
func (r *row) columns() []any {
	return []any{
		&r.account, &r.externalID, &r.hash, &r.revision, &r.queue, &r.reason, &r.until, &r.failures, &r.cardID, &r.keyScope, &r.reply, &r.doubtScope,
		&r.sending.id, &r.sending.hash, &r.sending.scope, &r.lateHash, &r.lateUntil,
	}
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// collect returns all the results of a query. columns gives the pointers that one is scanned into.
func collect[T any](ctx context.Context, from querier, columns func(*T) []any, query string, args ...any) (list []T, err error) {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var item T
		if err := rows.Scan(columns(&item)...); err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, rows.Err()
}

func oneColumn[T any](value *T) []any { return []any{value} }

// eachRow calls f for an account's rows, in order, until it returns false. It holds no connection meanwhile.
func (t *mirrorTables) eachRow(ctx context.Context, account string, f func(row) bool) error {
	const pageSize = 500
	for after := ""; ; {
		page, err := collect(ctx, t.db, (*row).columns, selectRows+`AND external_id > $2 ORDER BY external_id LIMIT $3`, account, after, pageSize)
		if err != nil {
			return err
		}
		for _, r := range page {
			if after = r.externalID; !f(r) {
				return nil
			}
		}
		if len(page) < pageSize {
			return nil
		}
	}
}

// deletesToGo returns an account's deletes that no send is in the way of, even those that are not yet due.
func (t *mirrorTables) deletesToGo(ctx context.Context, account string) ([]row, error) {
	return collect(ctx, t.db, (*row).columns, selectRows+`AND queue = 3 AND sending_id = 0 AND (late_hash = hash OR late_until <= `+t.db.Now(`$2`)+`)`,
		account, time.Now().UnixNano())
}

// writerOf returns the key scope under which the mirror wrote a card, if both its IDs match a record's.
func (t *mirrorTables) writerOf(ctx context.Context, account, externalID, cardID string) (string, error) {
	if !isStorable(externalID) || !isStorable(cardID) {
		return "", nil
	}
	scopes, err := collect(ctx, t.db, oneColumn[string],
		`SELECT key_scope FROM sursa_mirror_records WHERE account = $1 AND external_id = $2 AND card_id = $3`, account, externalID, cardID)
	return strings.Join(scopes, ""), err
}

func loadSight(ctx context.Context, from querier, account, scope string) (sight, error) {
	others, err := collect(ctx, from, oneColumn[string], `SELECT sees FROM sursa_mirror_keys WHERE account = $1 AND key_scope = $2`, account, scope)
	s := sight{scope: true}
	for _, other := range others {
		s[other] = true
	}
	return s, err
}

// backlog is an account with pending records.
type backlog struct {
	account string
	isFree  bool // no worker holds it
	isDue   bool // a record could be sent now
}

// backlogs returns the next accounts that have pending records. It jumps through the index from
// one account to the next, so its cost does not depend on how many records they have.
func (t *mirrorTables) backlogs(ctx context.Context, after string, limit int) ([]backlog, error) {
	next := `(SELECT account FROM sursa_mirror_records ` + t.db.Pick(``, `INDEXED BY sursa_mirror_with_work`) +
		` WHERE queue > 0 AND account > %s ORDER BY account LIMIT 1)`
	const isFree = `COALESCE(a.lease_until, 0) <= now`
	const hasDue = `EXISTS (SELECT 1 FROM sursa_mirror_records r WHERE r.account = b.account AND r.queue %s AND r.due <= now
		AND (r.sending_id = 0 OR ` + isFree + `))`
	// Given a plain join, PostgreSQL reads every account.
	account := t.db.Pick(`LATERAL (SELECT * FROM sursa_mirror_accounts WHERE account = b.account LIMIT 1) a ON TRUE`,
		`sursa_mirror_accounts a ON a.account = b.account`)
	query := `WITH RECURSIVE clock (now) AS (SELECT ` + t.db.Now(`$1`) + `), b (account, n) AS (
			SELECT ` + fmt.Sprintf(next, `$2`) + `, 1
			UNION ALL SELECT ` + fmt.Sprintf(next, `b.account`) + `, n + 1 FROM b WHERE b.account IS NOT NULL AND n < $3)
		SELECT b.account, ` + isFree + `, COALESCE(a.blocked_until, 0) <= now
			AND (` + fmt.Sprintf(hasDue, `IN (1, 3, 4)`) + ` OR COALESCE(a.full_until, 0) <= now AND ` + fmt.Sprintf(hasDue, `= 2`) + `)
		FROM b CROSS JOIN clock LEFT JOIN ` + account + `
		WHERE b.account IS NOT NULL ORDER BY n`
	return collect(ctx, t.db, func(b *backlog) []any { return []any{&b.account, &b.isFree, &b.isDue} }, query, time.Now().UnixNano(), after, limit)
}
