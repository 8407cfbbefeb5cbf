package jsonbody

import (
	"bytes"
	"encoding/json"
	"iter"
)

// Members iterates over the members of a valid JSON object. Other JSON has none. The names and
// values are mostly parts of data, whereas encoding/json would hold a copy of every one.
func Members(data []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		var name []byte
		for part := range parts(data, '{') {
			if name == nil {
				name = part
				continue
			}
			if !yield(Text(name), part) {
				return
			}
			name = nil
		}
	}
}

// Elements iterates over the elements of a valid JSON array. Other JSON has none.
func Elements(data []byte) iter.Seq[[]byte] { return parts(data, '[') }

// Text returns the content of a JSON string, and any other value as it is.
func Text(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // a string that is not valid has no content
	return []byte(text)
}

// parts splits an object or an array at its own commas and colons.
func parts(data []byte, opening byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		data := bytes.TrimSpace(data)
		if len(data) == 0 || data[0] != opening {
			return
		}
		depth, start, inString := 0, 1, false
		for i := 1; i < len(data); i++ {
			switch c := data[i]; {
			case c == '"':
				inString = !inString
			case c == '\\':
				i++
			case inString:
			case c == '{', c == '[':
				depth++
			case depth > 0 && (c == '}' || c == ']'):
				depth--
			case depth == 0 && (c == ',' || c == ':' || c == '}' || c == ']'):
				if part := bytes.TrimSpace(data[start:i]); len(part) == 0 || !yield(part) {
					return
				}
				start = i + 1
			}
		}
	}
}

// HasField reports whether a valid JSON object has the field, even with null as its value.
func HasField(object []byte, field string) bool {
	for name := range Members(object) {
		if string(name) == field {
			return true
		}
	}
	return false
}
