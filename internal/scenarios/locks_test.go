package scenarios_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

// aTenthLocked refuses every request for an ID that ends in 7, and gives the others their answers.
func aTenthLocked(others testkit.Answers) testkit.Answers {
	return func(r *http.Request, at time.Duration) http.HandlerFunc {
		if strings.HasSuffix(r.URL.Path, "7") {
			return testkit.Limited("1")
		}
		return others(r, at)
	}
}

// deleteAll has 64 goroutines each take the next ID, up to the last.
func deleteAll(t *testing.T, client *sursa.Client, last int64) {
	var next atomic.Int64
	testkit.InParallel(64, 64, func(int) error {
		for id := next.Add(1); id <= last; id = next.Add(1) {
			_ = client.Cards.Delete(t.Context(), strconv.FormatInt(id, 10))
		}
		return nil
	})
}

func TestLockedObjectsDoNotSlowAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := func(opts ...sursa.ClientOption) time.Duration {
			u := testkit.NewUpstream(40*time.Millisecond, aTenthLocked(inOrder()))
			deleteAll(t, testkit.NewClient(t, u, opts...), 6000)
			return u.Now()
		}
		expect.Between(t, "time taken", took(), 0, took(sursa.WithoutPacing())*105/100)
	})
}

func TestLimitIsLearnedAfterLockedObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := perSecond(100, testkit.Limited("1"))
		u := testkit.NewUpstream(40*time.Millisecond, aTenthLocked(func(r *http.Request, at time.Duration) http.HandlerFunc {
			if r.Method == http.MethodPost {
				return limit(r, at)
			}
			return nil
		}))
		client := testkit.NewClient(t, u)
		deleteAll(t, client, 2000)
		before := u.Total()
		expect.Equal(t, "failures", len(bulk(t, client, 2000, 64)), 0)
		testkit.AtMost(t, "requests", u.Total()-before, 2400)
	})
}
