package endpoint

// Door lets another package of this project send a [Request] through a sursa.Client,
// which embeds one. It has no exported method, so it adds nothing to the public API.
type Door[O any] struct{ send *Sender[O] } // a pointer keeps the Client comparable

// NewDoor returns a door to send.
func NewDoor[O any](send Sender[O]) Door[O] { return Door[O]{&send} }

func (d Door[O]) open() Sender[O] { return *d.send } //nolint:unused // SenderOf calls it through an interface

// SenderOf returns the sender of a client that NewClient has made.
func SenderOf[O any](client interface{ open() Sender[O] }) Sender[O] { return client.open() }
