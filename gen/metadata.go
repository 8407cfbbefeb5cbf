package gen

import (
	"bytes"
	"encoding/json"
)

// Metadata is the caller's own JSON object.
type Metadata map[string]any

// UnmarshalJSON decodes numbers as [json.Number], since a float64 would round
// an ID such as 9007199254740993.
func (m *Metadata) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode((*map[string]any)(m))
}
