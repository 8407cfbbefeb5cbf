package jsonbody

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// CheckUTF8 refuses a value whose text encoding/json has damaged: it writes U+FFFD
// for each invalid byte and reports nothing. Since honest text may hold that
// character too, finding it only starts a search of the value.
func CheckUTF8(value any, encoded []byte) error {
	if mayBeDamaged(encoded) {
		s := search{encoded: encoded, seen: visited{}}
		if path, found := s.find(reflect.ValueOf(value), false); found {
			return fmt.Errorf("body%s is not valid UTF-8: convert it from its encoding first", path)
		}
	}
	// Only a type that encodes itself can put invalid bytes in the output. Ruling those out is worth it for a long text.
	if (len(encoded) < 4<<10 || !holdsOnlyStrings(value)) && !utf8.Valid(encoded) {
		return errors.New("raw JSON in the body is not valid UTF-8: convert it from its encoding first")
	}
	return nil
}

// holdsOnlyStrings reports whether a value is an ordinary struct of strings and nil maps, as most requests are.
func holdsOnlyStrings(value any) bool {
	v := reflect.Indirect(reflect.ValueOf(value))
	if v.Kind() != reflect.Struct || implements[json.Marshaler](v.Type()) {
		return false
	}
	for i := range v.NumField() {
		f := v.Field(i)
		if nilMap := f.Kind() == reflect.Map && f.IsNil(); f.Type() != reflect.TypeFor[string]() && (!nilMap || implements[json.Marshaler](f.Type())) {
			return false
		}
	}
	return true
}

// mayBeDamaged looks for both spellings, since the encoder of GOEXPERIMENT=jsonv2 does not escape the character.
func mayBeDamaged(encoded []byte) bool {
	return bytes.Contains(encoded, []byte(`\ufffd`)) || bytes.Contains(encoded, []byte("\uFFFD"))
}

// search looks for invalid text among the parts of a value that were encoded.
type search struct {
	encoded []byte
	seen    visited // a type that encodes itself may hold a cycle
}

type reference struct {
	kind    reflect.Type
	address uintptr
	length  int
}

// find returns the path from v to invalid text. Inside a type that encodes
// itself, private is true, since that type may send its unexported fields.
func (s *search) find(v reflect.Value, private bool) (path string, found bool) {
	if !v.IsValid() || s.seen.revisits(v) {
		return "", false
	}
	if own, ok := selfEncoding(v); ok {
		if !utf8.Valid(own) || !mayBeDamaged(own) {
			return "", !utf8.Valid(own)
		}
		private = true
	}
	switch v.Kind() {
	case reflect.String:
		return "", !utf8.ValidString(v.String()) && s.wasSent(v.String())
	case reflect.Pointer, reflect.Interface:
		return s.find(v.Elem(), private)
	case reflect.Struct:
		for f, field := range v.Fields() {
			if private || (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-" {
				if path, found := s.find(field, private); found {
					return "." + f.Name + path, true
				}
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			if path, found := s.find(v.Index(i), private); found {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	case reflect.Map:
		return s.findInMap(v, private)
	}
	return "", false
}

func (s *search) findInMap(v reflect.Value, private bool) (path string, found bool) {
	for key, value := range v.Seq2() {
		if _, found = s.find(key, private); !found {
			path, found = s.find(value, private)
		}
		if found && key.Kind() == reflect.String {
			return fmt.Sprintf("[%.40q]%s", key.String(), path), true
		} else if found {
			return path, true
		}
	}
	return "", false
}

// visited is the pointers, maps and slices that a walk has met.
type visited map[reference]bool

func (seen visited) revisits(v reflect.Value) bool {
	var ref reference
	switch v.Kind() {
	case reflect.Pointer, reflect.Map:
		ref = reference{v.Type(), v.Pointer(), 0}
	case reflect.Slice:
		ref = reference{v.Type(), v.Pointer(), v.Len()}
	default:
		return false
	}
	again := seen[ref]
	seen[ref] = true
	return again
}

// wasSent rules out text that the encoder left out, such as a field that another one hides.
func (s *search) wasSent(text string) bool {
	quoted, _ := json.Marshal(text) // a string always encodes
	return bytes.Contains(s.encoded, quoted[1:len(quoted)-1])
}

// selfEncoding returns what v encodes itself to, if it is of a type that does.
func selfEncoding(v reflect.Value) (own []byte, ok bool) {
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface || !v.CanInterface() {
		return nil, false // what it points to is asked instead
	}
	if v.CanAddr() {
		v = v.Addr()
	}
	// A method that fails or panics here was not called by the encoder, so its value was not sent.
	defer func() { ok = recover() != nil || ok }()
	switch m := v.Interface().(type) {
	case json.Marshaler:
		own, _ = m.MarshalJSON()
		return own, true
	case encoding.TextMarshaler:
		own, _ = m.MarshalText()
		return own, true
	}
	return nil, false
}
