package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/sursa-go/sursa"
)

// report counts the files, and notices when they all fail for one reason.
type report struct {
	mu                     sync.Mutex
	total, started, synced int
	failures               map[string]error
	inARow                 int   // failures that are not about their file, since the last success
	common                 error // why the sync stopped early
}

// start reports whether another file is worth trying.
func (r *report) start() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.common == nil {
		r.started++
	}
	return r.common == nil
}

func (r *report) finish(name string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		if r.synced, r.inARow = r.synced+1, 0; r.synced%(r.total/100+1) == 0 {
			fmt.Fprintf(os.Stderr, "\r%d of %d", r.synced, r.total)
		}
		return
	}
	if r.failures[name] = err; !isAboutTheFile(err) {
		if r.inARow++; r.inARow >= min(concurrency, max(r.total, 2)) || errors.Is(err, sursa.ErrUnauthorized) {
			r.common = cmp.Or(r.common, err)
		}
	}
}

// isAboutTheFile is false for a revoked API key, a full plan, a wrong address or a server that is down.
func isAboutTheFile(err error) bool {
	return !errors.As(err, new(*sursa.CallError)) || slices.ContainsFunc([]error{
		sursa.ErrInvalidArgument, sursa.ErrBadRequest, sursa.ErrConflict, sursa.ErrTooLarge, sursa.ErrUnsupportedMediaType, sursa.ErrUnprocessable,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

func (r *report) print() error {
	fmt.Fprint(os.Stderr, "\r")
	fmt.Printf("%d of %d files synced, %d failed, %d not started.\n", r.synced, r.total, len(r.failures), r.total-r.started)
	for _, name := range slices.Sorted(maps.Keys(r.failures)) {
		err, outcome := r.failures[name], sursa.OutcomeNotApplied // of a file that could not be read
		if e, ok := errors.AsType[*sursa.CallError](err); ok {
			outcome = e.Outcome
		}
		if r.common == nil || isAboutTheFile(err) {
			fmt.Printf("%q: %v: %v\n", name, outcome, err)
		}
	}
	if r.common != nil {
		fmt.Println("Stopped early, since the other files would fail in the same way:", r.common)
	}
	if len(r.failures) > 0 || r.synced < r.total {
		return errors.New("not every file was synced; it is safe to run this again")
	}
	return nil
}
