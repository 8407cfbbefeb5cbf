// Package jsonbody catches what encoding/json would silently get wrong: damaged text,
// a reader that becomes "{}", and a small reply that takes a lot of memory.
// It also reads the members of a reply without decoding them.
package jsonbody

import (
	"bytes"
	"errors"
)

// ErrTooDense is JSON that would take far more memory than its size suggests.
var ErrTooDense = errors.New("its JSON has too many objects and values for its size, and would take over 12 times that size in memory")

// CheckDensity estimates the memory that decoding takes. Three bytes, "{},", can
// become hundreds, so a limit on the size alone would not bound the heap.
func CheckDensity(data []byte) error {
	const perObject, perValue, ratio, alwaysAllowed = 400, 80, 12, 8 << 20
	budget := max(ratio*len(data), alwaysAllowed)
	// Most bodies pass even if the punctuation inside their strings is counted.
	if perObject*bytes.Count(data, []byte("{"))+perValue*(bytes.Count(data, []byte(","))+bytes.Count(data, []byte("["))) <= budget {
		return nil
	}
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{':
			budget -= perObject
		case c == ',', c == '[':
			budget -= perValue
		}
		if budget < 0 {
			return ErrTooDense
		}
	}
	return nil
}
