package sursariver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// A job that has an Account, a Sequence or a ContentType is stored with its body as
// an object. The first release's worker would ignore those fields and send the job
// wrongly, and it cannot decode such a body. Every other job is stored as it always was.

// plainArgs is Args without its methods.
type plainArgs Args

type guardedBody struct {
	Base64 []byte `json:"base64"`
}

// maxNameLength keeps a sequence's name within what PostgreSQL can index.
const maxNameLength = 1000

// MarshalJSON returns the form in which River stores a job. It refuses an Account or
// a Sequence that a database could not hold, with an error that matches [sursa.ErrInvalidArgument].
func (a Args) MarshalJSON() ([]byte, error) {
	if a.Account == "" && a.Sequence == "" && a.ContentType == "" {
		return json.Marshal(plainArgs(a))
	}
	if err := cmp.Or(checkName("Account", a.Account), checkName("Sequence", a.Sequence), checkName("ContentType", a.ContentType)); err != nil {
		return nil, err
	}
	return json.Marshal(struct {
		plainArgs
		Body guardedBody `json:"body"`
	}{plainArgs(a), guardedBody{a.Body}})
}

func checkName(field, value string) error {
	if !isStorable(value) || len(value) > maxNameLength {
		return invalid("the %s is %.40q, which a database cannot store: use up to %d bytes of UTF-8, with no NUL", field, value, maxNameLength)
	}
	return nil
}

func isStorable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// UnmarshalJSON reads a job as any release has stored it.
func (a *Args) UnmarshalJSON(data []byte) error {
	stored := struct {
		*plainArgs
		Body json.RawMessage `json:"body"`
	}{plainArgs: (*plainArgs)(a)}
	if err := json.Unmarshal(data, &stored); err != nil || stored.Body == nil {
		return err
	}
	if !bytes.HasPrefix(stored.Body, []byte("{")) {
		return json.Unmarshal(stored.Body, &a.Body)
	}
	var body guardedBody
	err := json.Unmarshal(stored.Body, &body)
	a.Body = body.Base64
	return err
}
