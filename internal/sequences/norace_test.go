//go:build !race

package sequences

const defaultLength = 3
