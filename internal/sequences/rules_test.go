package sequences

import (
	"net/http"

	"github.com/sursa-go/sursa"
)

// ifAtomic is the rule for a 4xx with a code, unless its status comes before any work.
func ifAtomic(at situation) verdict {
	if at.isAtomic() && at.hasCodes() {
		return verdict{notApplied, final}
	}
	return verdict{nothing, final}
}

// replayedRefusal is the rule for a replayed 4xx, which needs no code.
func replayedRefusal(at situation) verdict {
	if at.isAtomic() {
		return verdict{notApplied, final}
	}
	return verdict{nothing, final}
}

// ofReplay gives the verdict on a reply that the honest server has saved under a key.
func ofReplay(saved reply, at situation) verdict {
	switch {
	case saved.status/100 == 2:
		return verdict{applied, final}
	case saved.action == sursa.ActionRetryNewKey:
		return newKeyHelps(at)
	case saved.status/100 == 4:
		return replayedRefusal(at)
	default:
		return verdict{nothing, final}
	}
}

// newKeyHelps is the rule for a conflict that is saved under the key. The SDK cannot change a key that is in the body.
func newKeyHelps(at situation) verdict {
	if at.write == bodyKey {
		return verdict{notApplied, final}
	}
	return verdict{notApplied, again}
}

// unless makes a reply unknown and final in some situations, and leaves the others to a rule.
func unless(isDoubtful func(situation) bool, otherwise rule) rule {
	return func(at situation) verdict {
		if isDoubtful(at) {
			return verdict{nothing, final}
		}
		return otherwise(at)
	}
}

// unlessKeyed is for a 409 that may mean "in progress".
func unlessKeyed(otherwise rule) rule { return unless(situation.keyed, otherwise) }

// unlessKeyIsGiven is for a 422 that may mean "mismatch".
func unlessKeyIsGiven(otherwise rule) rule {
	return unless(func(at situation) bool { return at.keyIsGiven }, otherwise)
}

// unlessResent is for a 409 or 412, which a proxy's second run of a PUT or DELETE can get.
func unlessResent(otherwise rule) rule {
	return unless(func(at situation) bool { return !at.keyed() && at.method() != http.MethodPost }, otherwise)
}

// unlessDeleteWasResent is for a 404 or 410, which a proxy's second run of a DELETE gets.
func unlessDeleteWasResent(otherwise rule) rule {
	return unless(func(at situation) bool { return at.write == unkeyedDelete }, otherwise)
}
