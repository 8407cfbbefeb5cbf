//go:build gateways

package gateways_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. Only a run that has already gone wrong waits this long.
const patience = 30 * time.Second

// eventually reports whether done became true within the given time.
func eventually(within time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(within); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

// crowd runs applications side by side, and gathers their results.
type crowd struct {
	running sync.WaitGroup
	mu      sync.Mutex
	results []result
}

func (c *crowd) start(app *application, work func() []result) {
	c.running.Go(func() {
		defer app.wire.CloseIdleConnections()
		results := work()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.results = slices.Concat(c.results, results)
	})
}

func (c *crowd) wait() []result {
	c.running.Wait()
	return c.results
}

// writeWithFaults makes one write of each kind, with each fault, in each lane.
func writeWithFaults(t *testing.T, gw *gateway, faults []fault) []result {
	var c crowd
	for _, l := range lanes(gw.program) {
		for _, k := range kinds() {
			apps, ok := warmApplications(t, gw, l, len(faults))
			if !ok {
				c.wait()
				t.Fatalf("no read gets through %s over %s", gw.program, l.version)
			}
			for i, app := range apps {
				c.start(app, func() []result { return []result{app.perform(t.Context(), k, faults[i])} })
			}
		}
	}
	return c.wait()
}

// warmApplications returns n applications that have each made a read. Only used connections lead to hidden resends,
// and reads that overlap leave one for each application on both sides of the gateway.
func warmApplications(t *testing.T, gw *gateway, l lane, n int) (apps []*application, ok bool) {
	var reads sync.WaitGroup
	reached := make([]bool, n)
	for i := range n {
		app := newApplication(t, gw, l)
		apps = append(apps, app)
		reads.Go(func() {
			reached[i] = eventually(patience, func() bool { return app.wire.reaches(t.Context(), gw.url) })
		})
	}
	reads.Wait()
	return apps, !slices.Contains(reached, false)
}

// writeDuringReloads makes writes of each kind in each lane, without a pause, until the last reload has taken effect.
func writeDuringReloads(t *testing.T, gw *gateway, api *backend, reloads int) []result {
	const writesPerGeneration = 100
	loading, stop := context.WithTimeout(t.Context(), time.Duration(reloads+1)*patience)
	defer stop()
	var c crowd
	for _, l := range lanes(gw.program) {
		for _, k := range kinds() {
			app := newApplication(t, gw, l)
			c.start(app, func() (results []result) {
				for loading.Err() == nil {
					results = append(results, app.perform(t.Context(), k, healthy))
				}
				return results
			})
		}
	}
	for generation := range reloads + 1 {
		// The request is repeated, since HAProxy ignores one that comes while it is finishing the last reload.
		if !eventually(patience, func() bool {
			if generation > 0 {
				gw.reload(t, generation)
			}
			return eventually(2*time.Second, func() bool { return api.servedBy(generation) >= writesPerGeneration })
		}) {
			t.Errorf("after %d reloads, %s passed on only %d writes with its new settings", generation, gw.program, api.servedBy(generation))
			break
		}
	}
	stop()
	return c.wait()
}
