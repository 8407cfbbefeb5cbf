package gen

import (
	"encoding/json"
	"strings"
	"time"
)

// Timestamp is a time in a reply: RFC 3339, or the same without a zone, which
// is read as UTC. Any other value does not fail the reply of a write that
// succeeded. It leaves Time zero and is kept in Unparsed.
type Timestamp struct {
	time.Time
	Unparsed string // the JSON of a value that could not be read as a time
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Timestamp) UnmarshalJSON(data []byte) error {
	*t = Timestamp{}
	if t.Time.UnmarshalJSON(data) == nil {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) == nil {
		text = strings.Replace(text, " ", "T", 1)
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
			if parsed, err := time.Parse(layout, text); err == nil {
				t.Time = parsed
				return nil
			}
		}
	}
	*t = Timestamp{Unparsed: string(data)}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (t Timestamp) MarshalJSON() ([]byte, error) {
	if t.Unparsed != "" {
		return []byte(t.Unparsed), nil
	}
	return t.Time.MarshalJSON()
}
