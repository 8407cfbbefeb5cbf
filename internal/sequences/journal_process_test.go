package sequences

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa"
)

var errStoreDown = errors.New("the store is down")

// process is one caller's way to the store and to the server. It meets the job's events at its points.
type process struct {
	sursa.JournalStore // a call uses only Load and Swap

	job     *job
	id      int
	isRival bool
	kill    context.CancelFunc
	result  result // of what it is doing now

	// A lease is renewed from another goroutine, which reads these.
	isDead, isFrozen, isPaused atomic.Bool

	last     place
	hold     string    // the ID of its latest hold on the name
	holds    bool      // the last row that it stored names it as the holder
	storedAt time.Time // that row
	lapsed   bool      // it was frozen for the whole of its lease
}

// reach returns the event that comes at this point, if one does. Once all have come, it notes those that could.
func (p *process) reach(at place, canPause bool, steps ...step) event {
	j := p.job
	j.serveLate(time.Now())
	isPoll := at == p.last && (at == atLoad || at == atFind)
	if p.last = at; isPoll || j.closed {
		return event{}
	}
	j.points = append(j.points, point{at, p.id})
	if j.met < len(j.events) {
		e := j.events[j.met]
		if e.point != len(j.points) {
			return event{}
		}
		j.met++
		return e
	}
	events := j.mishapsAt(at, canPause && !p.isRival)
	for _, s := range steps {
		events = append(events, event{step: s})
	}
	for _, e := range events {
		e.point, e.place = len(j.points), at
		j.next = append(j.next, e)
	}
	return event{}
}

// around does something between the two moments at which an event can come.
func (p *process) around(e event, do func()) error {
	if err := p.suffer(e, before); err != nil {
		return err
	}
	do()
	p.result.known = len(p.job.sends)
	return p.suffer(e, after)
}

func (p *process) suffer(e event, now timing) error {
	if e.timing != now {
		return nil
	}
	switch e.mishap {
	case dies:
		return p.die()
	case storeFails:
		p.result.troubled = true
		return errStoreDown
	case overlaps:
		p.isPaused.Store(true)
		p.job.start(true)
		p.isPaused.Store(false)
	case freezes:
		p.isFrozen.Store(true)
		time.Sleep(lease + 10*time.Millisecond) // no renewal is due at that very moment
		version := p.job.row().Version
		p.job.start(true)
		p.isFrozen.Store(false)
		p.lapsed = p.lapsed || p.holds
		p.result.ousted = p.result.ousted || p.holds && p.job.row().Version != version
	}
	return nil
}

func (p *process) die() error {
	p.isDead.Store(true)
	p.kill()
	return context.Canceled
}

func (p *process) isAway() bool { return p.isDead.Load() || p.isFrozen.Load() }

func (j *job) row() sursa.JournalRow {
	row, _ := j.store.Load(context.Background(), account, writeName) // it cannot fail
	return row
}

// holderOf returns the ID of the hold that a row has, if it has one.
func holderOf(row sursa.JournalRow) string {
	_, rest, _ := bytes.Cut(row.Data, []byte(`"holder":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(id)
}

// noteStored follows the process's hold on the name. A client that retries may take a new one.
func (p *process) noteStored(row sursa.JournalRow) {
	id := holderOf(row)
	if id != "" && id != p.hold {
		p.hold, p.lapsed, p.result.ousted = id, false, false
	}
	p.holds, p.storedAt = id != "", time.Now()
}

// Load and Swap do not pause a process that is to keep its name. Its renewal would wait
// for a mutex meanwhile, and that stops the fake clock. The sends on either side can pause it.
func (p *process) Load(ctx context.Context, account, name string) (row sursa.JournalRow, _ error) {
	switch {
	case p.isAway():
		return row, errStoreDown
	case p.isPaused.Load():
		return p.job.store.Load(ctx, account, name)
	}
	err := p.around(p.reach(atLoad, !p.holds), func() { row = p.job.row() })
	if err != nil {
		return sursa.JournalRow{}, err
	}
	return row, nil
}

func (p *process) Swap(ctx context.Context, old int64, row sursa.JournalRow) (swapped bool, _ error) {
	switch {
	case p.isAway():
		return false, errStoreDown
	case p.isPaused.Load():
		return p.job.store.Swap(ctx, old, row)
	}
	err := p.around(p.reach(atSwap, !p.holds || holderOf(row) == ""), func() {
		if swapped, _ = p.job.store.Swap(ctx, old, row); swapped { // it cannot fail
			p.noteStored(row)
		}
	})
	return swapped && err == nil, err
}

// find is Settle's look-up.
func (p *process) find(context.Context) (found bool, _ error) {
	err := p.around(p.reach(atFind, true), func() { found = p.job.server.done })
	return found, err
}

// send lets an event, or else the honest server, deal with a request.
func (p *process) send(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	j := p.job
	key, err := (&network{run: &j.run}).keyOf(req)
	if err != nil || p.isDead.Load() {
		return nil, errors.Join(err, req.Context().Err())
	}
	if j.breach == "" {
		j.breach = p.checkSend(key)
	}
	j.serveLate(time.Now())
	var steps []step
	for i := 0; j.met == len(j.events) && i < len(j.runner.replies); i++ {
		steps = append(steps, j.runner.replies[i].steps(j.situation, j.server.state(key))...)
	}
	e := p.reach(atSend, true, steps...)

	var s send
	err = p.around(e, func() {
		s.key = key
		switch {
		case e.fault != nil:
			j.suffer(&s, e.step)
		case e.is(dies, late): // at the last moment that Settle must wait for
			s.due, s.verdict.proof = p.storedAt.Add(lease+lag), nothing
		default:
			s.answer = j.server.serve(&s, j.situation)
		}
		j.sends = append(j.sends, s)
		p.result.sent++
	})
	if e.is(dies, late) {
		err = p.die()
	}

	breakage, trace := intact, httptrace.ContextClientTrace(req.Context())
	if e.fault != nil {
		breakage = e.fault.breakage
	}
	if breakage != notSent {
		trace.GetConn(req.URL.Host)
	}
	if breakage != notSent && breakage != neverConnected {
		trace.GotConn(httptrace.GotConnInfo{Conn: new(connection)})
	}
	if err != nil {
		return nil, err
	}
	return deliver(req, trace, breakage, s.reply)
}
