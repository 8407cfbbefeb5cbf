// Package protocols describes other APIs, for [sursa.NewTransport] or [sursa.WithProtocol].
//
// Each protocol follows its vendor's documentation, and is tested against a local
// server that this project did not write. None has been run against a live service.
package protocols
