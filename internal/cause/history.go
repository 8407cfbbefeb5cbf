package cause

// History keeps the last error that the server sent, and the last fault on the way
// to it, over the attempts of a call. Its zero value is ready to use.
type History struct {
	reply, fault error
	replyIsLater bool
}

// Add notes what an attempt met. Either error may be nil.
func (h *History) Add(reply, fault error) {
	h.replyIsLater = reply != nil
	if reply != nil {
		h.reply = reply
	}
	if fault != nil {
		h.fault = fault
	}
}

// ForgetReply drops the server's error, once the server has accepted the request after all.
func (h *History) ForgetReply() { h.reply = nil }

// Err returns both errors, the later one first.
func (h *History) Err() error {
	if h.reply != nil && (h.replyIsLater || h.fault == nil) {
		return Join(h.reply, Earlier(h.fault))
	}
	return Join(h.fault, Earlier(h.reply))
}
