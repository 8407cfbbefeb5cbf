package wire

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// CheckUTF8 refuses a value whose text encoding/json has damaged: it writes
// \ufffd for each invalid byte and reports nothing. Since honest text may hold
// that escape too, finding it only starts a search of the value.
func CheckUTF8(value any, encoded []byte) error {
	if bytes.Contains(encoded, []byte(`\ufffd`)) {
		if path := findInvalidText(reflect.ValueOf(value), "body", map[reflect.Value]bool{}); path != "" {
			return fmt.Errorf("%s is not valid UTF-8: convert it from its encoding first", path)
		}
	}
	if !utf8.Valid(encoded) {
		return errors.New("raw JSON in the body is not valid UTF-8: convert it from its encoding first")
	}
	return nil
}

// findInvalidText returns the path of a string in v that is not UTF-8, or "".
func findInvalidText(v reflect.Value, path string, seen map[reflect.Value]bool) (found string) {
	if seen[v] {
		return "" // a cycle, through fields that JSON leaves out
	}
	seen[v] = true
	visit := func(child reflect.Value, step string) {
		if found == "" {
			found = findInvalidText(child, path+step, seen)
		}
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return path
		}
	case reflect.Pointer, reflect.Interface:
		visit(v.Elem(), "")
	case reflect.Struct:
		for i := range v.NumField() {
			visit(v.Field(i), "."+v.Type().Field(i).Name)
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			visit(v.Index(i), fmt.Sprintf("[%d]", i))
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			step := ""
			if it.Key().Kind() == reflect.String {
				step = fmt.Sprintf("[%.40q]", it.Key().String())
			}
			visit(it.Key(), step)
			visit(it.Value(), step)
		}
	}
	return found
}
