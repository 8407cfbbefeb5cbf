package sursasql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/sursasql/internal/database"
)

// dbTimeout bounds each use that a worker makes of the database.
const dbTimeout = 5 * time.Second

// mirrorTx is a transaction of the mirror's own.
type mirrorTx struct {
	database.Tx
	db  database.DB
	now instant
}

// inTx runs f in a transaction, and commits that unless f fails.
func (t *mirrorTables) inTx(ctx context.Context, f func(context.Context, mirrorTx) error) error {
	ctx, cancel := context.WithTimeout(ctx, dbTimeout)
	defer cancel()
	return explain(ctx, t.write(ctx, func() error {
		return t.db.InTx(ctx, func(plain *sql.Tx) error {
			tx := mirrorTx{Tx: t.db.Reusing(plain), db: t.db}
			if err := tx.begin(ctx); err != nil {
				return err
			}
			return f(ctx, tx)
		})
	}))
}

func (tx *mirrorTx) begin(ctx context.Context) error {
	// On PostgreSQL a frozen process must not keep its locks. On SQLite a transaction that reads before it has the lock can fail.
	_, err := tx.ExecContext(ctx, tx.db.Pick(
		`SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '4s'`,
		`DELETE FROM sursa_mirror_keys WHERE FALSE`))
	if err != nil {
		return err
	}
	return tx.QueryRowContext(ctx, `SELECT `+tx.db.Now(`$1`), time.Now().UnixNano()).Scan(&tx.now)
}

// skipLocked keeps a worker from waiting for a user's transaction, which would hold up every account.
func (tx mirrorTx) skipLocked() string { return tx.db.Pick(` FOR UPDATE SKIP LOCKED`, ``) }

// lock returns a record's row, or nil if there is none or another transaction has it.
func (tx mirrorTx) lock(ctx context.Context, account, externalID string) (*row, error) {
	rows, err := collect(ctx, tx, (*row).columns, selectRows+`AND external_id = $2`+tx.skipLocked(), account, externalID)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], err
}

// lockOrRead is lock, except that it reads a row which another transaction holds, and says so.
func (tx mirrorTx) lockOrRead(ctx context.Context, account, externalID string) (r *row, isHeld bool, err error) {
	if r, err = tx.lock(ctx, account, externalID); r != nil || err != nil {
		return r, false, err
	}
	rows, err := collect(ctx, tx, (*row).columns, selectRows+`AND external_id = $2`, account, externalID)
	if len(rows) == 0 {
		return nil, false, err
	}
	return &rows[0], true, err
}

// save stores a locked row, or removes it if there is nothing left to remember.
func (tx mirrorTx) save(ctx context.Context, r *row) error {
	const where = ` WHERE account = $1 AND external_id = $2`
	if r.queue == queueGone && r.lateUntil <= tx.now {
		_, err := tx.ExecContext(ctx, `DELETE FROM sursa_mirror_records`+where, r.account, r.externalID)
		return err
	}
	_, err := tx.ExecContext(ctx, `UPDATE sursa_mirror_records SET hash = $3, revision = $4, queue = $5, reason = $6, due = $7, failures = $8,
		card_id = $9, key_scope = $10, reply = $11, doubt_scope = $12, sending_id = $13, sending_hash = $14, sending_scope = $15,
		late_hash = $16, late_until = $17`+where, r.columns()...)
	return err
}

// announce writes a note on a locked row, and returns its content.
func (tx mirrorTx) announce(ctx context.Context, r *row, n note) (content []byte, err error) {
	err = tx.QueryRowContext(ctx, `UPDATE sursa_mirror_records SET sending_id = $3, sending_hash = $4, sending_scope = $5
		WHERE account = $1 AND external_id = $2 RETURNING content`, r.account, r.externalID, n.id, n.hash, n.scope).Scan(&content)
	return content, err
}

// revive locks a record's row, after waiting for it if need be. If there is none, it makes one for a delete.
func (tx mirrorTx) revive(ctx context.Context, account, externalID string) (r row, err error) {
	err = tx.QueryRowContext(ctx, `INSERT INTO sursa_mirror_records AS r (account, external_id, hash) VALUES ($1, $2, $3)
		ON CONFLICT (account, external_id) DO UPDATE SET hash = r.hash RETURNING `+rowColumns, account, externalID, hashOfDelete).Scan(r.columns()...)
	return r, err
}

// demand asks for the due records of one queue.
type demand struct {
	queue   queue
	limit   int
	isProbe bool // those that have failed least come first, so that a bad record does not keep its account paused
}

// due locks and returns the records that are asked for.
func (tx mirrorTx) due(ctx context.Context, account string, demands []demand) ([]row, error) {
	var parts []string
	for _, d := range demands {
		order := `due`
		if d.isProbe {
			order = `failures, due`
		}
		parts = append(parts, fmt.Sprintf(`SELECT * FROM (%s AND queue = %d AND due <= $2 ORDER BY %s LIMIT %d%s) q`,
			selectRows, d.queue, order, d.limit, tx.skipLocked()))
	}
	return collect(ctx, tx, (*row).columns, strings.Join(parts, ` UNION ALL `), account, tx.now)
}

func (h *health) columns() []any {
	b, f := &h.blocked, &h.planFull
	return []any{&b.reason, &b.until, &b.failures, &f.reason, &f.until, &f.failures, &h.streak}
}

// take starts a lease on an account, unless another worker has one.
func (tx mirrorTx) take(ctx context.Context, account string, holder int64) (h health, ok bool, err error) {
	rows, err := collect(ctx, tx, (*health).columns, `INSERT INTO sursa_mirror_accounts AS a (account, holder, lease_until) VALUES ($1, $2, $3)
		ON CONFLICT (account) DO UPDATE SET holder = $2, lease_until = $3 WHERE a.lease_until <= $4 OR a.holder = $2
		RETURNING blocked_reason, blocked_until, blocked_failures, full_reason, full_until, full_failures, streak`,
		account, holder, tx.now.add(leaseTime), tx.now)
	if len(rows) == 0 {
		return health{}, false, err
	}
	return rows[0], true, err
}

// keep stores an account's health and the end of its lease, unless another worker has taken it.
func (tx mirrorTx) keep(ctx context.Context, account string, holder int64, h health, leaseUntil instant) (ok bool, err error) {
	done, err := tx.ExecContext(ctx, `UPDATE sursa_mirror_accounts SET blocked_reason = $1, blocked_until = $2, blocked_failures = $3,
		full_reason = $4, full_until = $5, full_failures = $6, streak = $7, lease_until = $8 WHERE account = $9 AND holder = $10`,
		append(h.columns(), leaseUntil, account, holder)...)
	if err != nil {
		return false, err
	}
	changed, err := done.RowsAffected()
	return changed == 1, err
}

// endPauses makes everything that has failed due. An account that was held up still starts with a probe.
func (tx mirrorTx) endPauses(ctx context.Context) error {
	_, err := tx.ExecContext(ctx, `UPDATE sursa_mirror_accounts SET blocked_reason = '', blocked_until = 0, full_reason = '', full_until = 0
		WHERE account IN (SELECT account FROM sursa_mirror_accounts WHERE blocked_failures > 0 OR full_failures > 0`+tx.skipLocked()+`)`)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE sursa_mirror_records SET reason = '', failures = 0,
		due = CASE WHEN late_hash <> hash AND late_until > $1 THEN late_until ELSE $1 END
		WHERE (account, external_id) IN (SELECT account, external_id FROM sursa_mirror_records WHERE queue > 0 AND failures > 0`+tx.skipLocked()+`)`, tx.now)
	return err
}

func (tx mirrorTx) saveSight(ctx context.Context, account, scope string, s sight) error {
	for other := range s {
		if _, err := tx.ExecContext(ctx, `INSERT INTO sursa_mirror_keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, account, scope, other); err != nil {
			return err
		}
	}
	return nil
}

// updateUnchanged applies change to each of some rows that nobody has changed since it was read, and counts those.
func (t *mirrorTables) updateUnchanged(ctx context.Context, rows []row, change func(r *row, now instant)) (total int, err error) {
	const perTransaction = 200
	for batch := range slices.Chunk(rows, perTransaction) {
		updated := 0
		err := t.inTx(ctx, func(ctx context.Context, tx mirrorTx) error {
			for _, old := range batch {
				r, err := tx.lock(ctx, old.account, old.externalID)
				if r != nil && *r == old {
					change(r, tx.now)
					updated, err = updated+1, tx.save(ctx, r)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return total, err
		}
		total += updated
	}
	return total, nil
}
