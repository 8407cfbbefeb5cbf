package sequences

const (
	cardID = `"id":"card_1"`
	card   = `{` + cardID + `}`
)

// answer is a reply, with what it proves.
type answer struct {
	reply   reply
	verdict verdict
}

// keyState is what the server has saved under a key.
type keyState int

const (
	unused keyState = iota
	succeeded
	refused
)

// server is an honest API. Its ledger is the ran field of each send.
type server struct {
	saved map[string]reply
	done  bool // the card has been made, or is gone
}

func (s *server) state(key string) keyState {
	switch saved, ok := s.saved[key]; {
	case !ok:
		return unused
	case saved.status/100 == 2:
		return succeeded
	default:
		return refused
	}
}

func (s *server) save(key string, r reply) {
	if key != "" {
		s.saved[key] = r.asReplay()
	}
}

// serve makes the write, unless it has a reply saved under the key or nothing is left to delete.
// It does not compare a request with the one that it saved, so only the SDK can tell them apart.
func (s *server) serve(request *send, at situation) answer {
	if saved, ok := s.saved[request.key]; ok {
		return answer{saved, ofReplay(saved, at)}
	}
	if at.deletes() && s.done {
		return answer{coded(404, "not_found"), unlessDeleteWasResent(ifAtomic)(at)}
	}
	request.ran = true
	s.done = true
	a := answer{document(201, card), verdict{applied, final}}
	if at.deletes() {
		a.reply = reply{status: 204}
	}
	s.save(request.key, a.reply)
	return a
}
