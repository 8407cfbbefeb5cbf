// Package testkit holds the clients, servers and replies that the tests of the root package
// share with those of internal/scenarios. Only tests import it.
package testkit
