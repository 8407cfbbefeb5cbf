//go:build race

package sequences

// The race detector makes a run about ten times as slow, and a longer sequence starts no new goroutine for it to watch.
const defaultLength = 2
