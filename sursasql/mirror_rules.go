package sursasql

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// This file says how a record and an account change. It has no I/O and no clock.

// instant is a time by the database's clock, in nanoseconds since 1970.
type instant int64

func (t instant) add(d time.Duration) instant {
	const century = 100 * 365 * 24 * time.Hour // more could overflow
	return t + instant(min(d, century))
}

// queue says what is left to do for a record. The numbers are stored, and one above zero means that there is work.
type queue int

const (
	queueRefused queue = -1
	queueSynced  queue = 0
	queueChange  queue = 1
	queueNew     queue = 2 // apart from the changes, since a full plan holds up only these
	queueDelete  queue = 3
	queueGone    queue = 4 // deleted, and kept only until a send that may still be running has ended
)

func (q queue) state() State {
	switch q {
	case queueSynced:
		return StateSynced
	case queueRefused:
		return StateRefused
	default:
		return StatePending
	}
}

// pause holds a record or an account back after failures.
type pause struct {
	reason   string
	until    instant
	failures int
}

func (p *pause) isOn() bool { return p.failures > 0 }

// extend doubles the pause, from 1 s to a minute, unless the server has asked for a longer one.
func (p *pause) extend(res result, now instant) {
	wait := min(time.Second<<min(p.failures, 6), time.Minute)
	*p = pause{res.reason, now.add(max(wait, res.retryAfter)), p.failures + 1}
}

// result is what came of a call.
type result struct {
	kind       resultKind
	reason     string
	retryAfter time.Duration
}

type resultKind int

const (
	interrupted   resultKind = iota // the worker stopped it, so it says nothing of the record or the account
	succeeded                       // or, for a delete, the card was already gone
	refused                         // the content is invalid
	planIsFull                      // a 402
	accountFailed                   // any record would fail in the same way
	failed
)

// note is written before a send, so that whoever takes over knows that it may be running.
type note struct {
	id          int64 // random, or zero if there is no send
	hash, scope string
}

// row is a record, without its content.
type row struct {
	account, externalID string
	hash                string // of the content that the card should have, or hashOfDelete
	revision            int64  // random, and new whenever there is a new reason to send
	queue               queue
	pause               // until is when the record is due

	cardID     string
	keyScope   string // of the API key that wrote the card
	reply      string // the digest of the reply to that write
	doubtScope string // of an API key that may have written a card since, with another ID

	sending   note
	lateHash  string // of a send that may be running until lateUntil; empty if there are several
	lateUntil instant
}

func newID() int64 { return rand.Int64() | 1 } //nolint:gosec // it need only differ from the last few

// mayGo reports whether no send that is still running could undo the record's.
func (r *row) mayGo(now instant) bool { return r.lateHash == r.hash || r.lateUntil <= now }

// schedule puts a pending record in its queue, and holds it back until it may go.
func (r *row) schedule() {
	switch {
	case r.hash == hashOfDelete:
		r.queue = queueDelete
	case r.cardID == "":
		r.queue = queueNew
	default:
		r.queue = queueChange
	}
	if r.lateHash != r.hash {
		r.until = max(r.until, r.lateUntil)
	}
}

// redo makes a record pending, even if a send of its content is about to succeed.
func (r *row) redo(now instant) {
	r.revision, r.pause = newID(), pause{until: now}
	r.schedule()
}

// doubts is what a send has left unknown.
type doubts struct {
	mayHaveWritten bool // and no reply gave the card's ID
	mayBeRunning   bool
}

func (r *row) addDoubts(n note, d doubts, now instant, lag time.Duration) {
	if d.mayHaveWritten && n.hash != hashOfDelete {
		r.doubtScope = cmp.Or(r.doubtScope, n.scope)
	}
	if d.mayBeRunning {
		if r.lateUntil > now && r.lateHash != n.hash {
			n.hash = ""
		}
		r.lateHash, r.lateUntil = n.hash, max(r.lateUntil, now.add(lag))
	}
}

// takeOver ends the note of a worker that was killed or has lost the account.
func (r *row) takeOver(now instant, lag time.Duration) {
	r.addDoubts(r.sending, doubts{mayHaveWritten: true, mayBeRunning: true}, now, lag)
	r.sending = note{}
	r.schedule()
}

// finish records what came of a send.
func (r *row) finish(s *send, now instant, lag time.Duration) {
	r.sending = note{}
	r.addDoubts(s.note, s.doubts, now, lag)
	isDelete := s.note.hash == hashOfDelete
	if s.kind == succeeded {
		r.cardID, r.keyScope, r.reply = s.cardID, "", s.reply
		if !isDelete {
			r.keyScope, r.doubtScope = s.note.scope, ""
		}
	}
	switch {
	case r.revision != s.revision || s.kind == interrupted:
		r.schedule()
	case s.kind == succeeded && isDelete:
		r.endDelete()
	case s.kind == succeeded:
		r.queue, r.pause = queueSynced, pause{}
	case s.kind == refused:
		r.queue, r.pause = queueRefused, pause{reason: s.reason}
	default:
		r.fail(s.result, now)
	}
}

func (r *row) fail(res result, now instant) {
	r.extend(res, now)
	if res.kind == accountFailed || res.kind == planIsFull && r.queue == queueNew {
		r.until = now // it goes on when its account does
	}
	r.schedule()
}

func (r *row) endDelete() {
	r.queue, r.pause = queueGone, pause{until: r.lateUntil}
	r.cardID, r.keyScope, r.reply, r.doubtScope = "", "", "", ""
}

// sight is the key scopes whose cards an API key is known to see. Its own is one.
type sight map[string]bool

// covers reports whether the key sees every card that the mirror may have written for a record.
func (s sight) covers(r row) bool {
	return (r.keyScope == "" || s[r.keyScope]) && (r.doubtScope == "" || s[r.doubtScope])
}

// canDelete reports whether a record's stored ID can be sent. Under another tenant's key it could name an unrelated card.
func (s sight) canDelete(r row) bool { return r.cardID != "" && r.doubtScope == "" && s.covers(r) }

// health is what holds an account up.
type health struct {
	blocked  pause // holds up every record
	planFull pause // holds up the new cards
	streak   int   // how many records have failed since one succeeded
}

// signal is a result, as it bears on the account.
type signal struct {
	result
	isNewCard, isFirstTry      bool
	probesBlock, probesThePlan bool
}

func (h *health) learn(s signal, now instant) {
	const blockingStreak = 16
	switch {
	case s.kind == interrupted:
		return
	case s.kind == failed && s.isFirstTry: // one record that always fails must not block the others
		h.streak++
	case s.kind != failed && s.kind != accountFailed:
		h.streak = 0
	}
	h.blocked.learn(s.result, s.kind == accountFailed || s.kind == failed && h.streak >= blockingStreak, s.probesBlock, now)
	if s.isNewCard && (s.kind == planIsFull || s.kind == succeeded) {
		h.planFull.learn(s.result, s.kind == planIsFull, s.probesThePlan, now)
	}
}

// learn lets only a probe end or double an account's pause, since the other sends began before the pause did.
func (p *pause) learn(res result, holdsUp, isProbe bool, now instant) {
	switch {
	case holdsUp && (isProbe || !p.isOn()):
		p.extend(res, now)
	case holdsUp:
		p.until = max(p.until, now.add(res.retryAfter))
	case isProbe:
		*p = pause{}
	}
}
