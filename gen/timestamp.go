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
	parsed, ok := parseTime(data)
	// Go reads an offset such as +24:00, and then refuses to write it.
	if _, offset := parsed.Zone(); ok && max(offset, -offset) < 24*60*60 {
		*t = Timestamp{Time: parsed}
	} else {
		*t = Timestamp{Unparsed: string(data)}
	}
	return nil
}

func parseTime(data []byte) (parsed time.Time, ok bool) {
	if parsed.UnmarshalJSON(data) == nil { // also for null, which leaves it zero
		return parsed, true
	}
	var text string
	_ = json.Unmarshal(data, &text) // other JSON leaves it empty, which matches no layout
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if parsed, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// MarshalJSON implements [json.Marshaler].
func (t Timestamp) MarshalJSON() ([]byte, error) {
	if t.Unparsed != "" {
		return []byte(t.Unparsed), nil
	}
	return t.Time.MarshalJSON()
}
