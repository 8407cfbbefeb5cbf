package fake

import (
	"crypto/sha256"
	"net/http"
	"time"
)

type scopedKey struct{ apiKey, key string }

// record is what the server holds for a key.
type record struct {
	fingerprint [sha256.Size]byte
	expires     time.Time
	reply       *Reply // nil while the first request runs
	requestID   string
}

// claim takes key for call. If the key is already taken, it fills in a instead.
func (c *Core) claim(key scopedKey, call *Call, a *answer) (taken bool) {
	if key.key == "" {
		return false
	}
	fingerprint := sha256.Sum256([]byte(c.vendor.Fingerprint(call)))
	switch r := c.keys[key]; {
	case r == nil || !call.Now.Before(r.expires):
		c.keys[key] = &record{fingerprint: fingerprint, expires: call.Now.Add(c.vendor.KeyLifetime)}
		return false
	case r.fingerprint != fingerprint:
		a.Reply = c.vendor.Mismatch
	case r.reply == nil:
		a.Reply = c.vendor.InProgress
	default:
		a.Reply, a.firstRequestID, a.replayed = *r.reply, r.requestID, true
	}
	return true
}

// settle saves the answer under a claimed key, or releases the key.
func (c *Core) settle(key scopedKey, a *answer, release bool) {
	r := c.keys[key]
	switch {
	case r == nil:
	case release || a.Status >= 500 || a.Status == http.StatusTooManyRequests:
		delete(c.keys, key)
	default:
		r.reply, r.requestID = new(a.Reply), a.requestID
	}
}
