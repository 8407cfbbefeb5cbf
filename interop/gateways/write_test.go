//go:build gateways

package gateways_test

import (
	"fmt"
	"net/http"
)

// kind is the shape of a write's request.
type kind struct {
	method string
	route  route
	body   string
}

func kinds() []kind {
	const body = `{"amount":1}`
	return []kind{
		{http.MethodPost, keyedRoute, body},
		{http.MethodPost, keyedRoute, ""},
		{http.MethodPost, unkeyedRoute, body},
		{http.MethodPost, unkeyedRoute, ""},
		{http.MethodPut, objectRoute, body},
		{http.MethodDelete, objectRoute, ""},
	}
}

// needsValue reports whether the application decodes the reply. It does so when it has sent something to store.
func (k kind) needsValue() bool { return k.body != "" }

// getsEmpty200 reports whether the backend's reply differs only by its mark from one that a gateway can make up.
func (k kind) getsEmpty200() bool { return k.method == http.MethodPost && k.body == "" }

func (k kind) String() string {
	return fmt.Sprintf("%s /%s with %d bytes", k.method, k.route, len(k.body))
}

// write is one thing that the application wants done once, however many requests that takes.
type write struct {
	id    string
	kind  kind
	fault fault
}

func (w write) path() string { return fmt.Sprintf("/%s/%s?fault=%s", w.kind.route, w.id, w.fault) }
