// Package defaults tests, through the public API, that the SDK relies on nothing that a protocol does not state.
package defaults
