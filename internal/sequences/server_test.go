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
	saved map[string]answer
	done  bool // the card has been made, or is gone
}

func (s *server) state(key string) keyState {
	switch saved, ok := s.saved[key]; {
	case !ok:
		return unused
	case saved.verdict.proof == applied:
		return succeeded
	default:
		return refused
	}
}

func (s *server) save(key string, a answer) {
	if key != "" {
		s.saved[key] = answer{a.reply.asReplay(), a.verdict}
	}
}

// serve makes the write, unless it has a reply saved under the key or nothing is left to delete.
func (s *server) serve(request *send, w setup) answer {
	if saved, ok := s.saved[request.key]; ok {
		return saved
	}
	switch {
	case w.write == keyedDelete && s.done:
		return answer{coded(404, "not_found"), verdict{notApplied, final}}
	case w.write == unkeyedDelete && s.done:
		return answer{coded(404, "not_found"), verdict{gone, final}}
	}
	request.ran = true
	s.done = true
	a := answer{document(201, card), verdict{applied, final}}
	if w.deletes() {
		a.reply = reply{status: 204}
	}
	s.save(request.key, a)
	return a
}
