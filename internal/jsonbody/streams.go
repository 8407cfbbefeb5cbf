package jsonbody

import (
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
)

// IsReader reports whether a body is content to be read, such as a file, which
// encoding/json would silently turn into "{}". A reader that is also a JSON value
// in its own right does not count: see hasJSONFields.
func IsReader(body any) bool {
	return isStream[io.Reader, json.Marshaler, encoding.TextMarshaler](body)
}

// isWriter is like IsReader, for a target into which encoding/json would decode nothing.
func isWriter(target any) bool {
	return isStream[io.Writer, json.Unmarshaler, encoding.TextUnmarshaler](target)
}

func isStream[Stream, JSON, Text any](value any) bool {
	v := reflect.ValueOf(value)
	// The depth is bounded, since a pointer can point at itself.
	for depth := 0; depth < 8 && (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && !v.IsNil(); depth++ {
		v = v.Elem()
	}
	if !v.IsValid() {
		return false
	}
	t := v.Type()
	return implements[Stream](t) && !implements[JSON](t) && !implements[Text](t) && !hasJSONFields(t)
}

// implements reports whether t, or a pointer to it, implements I.
func implements[I any](t reflect.Type) bool {
	i := reflect.TypeFor[I]()
	return t.Implements(i) || reflect.PointerTo(t).Implements(i)
}

// hasJSONFields reports whether t has exported fields, of which none is a reader or a writer.
func hasJSONFields(t reflect.Type) (found bool) {
	if t.Kind() != reflect.Struct {
		return false
	}
	for _, f := range reflect.VisibleFields(t) {
		if f.IsExported() && (implements[io.Reader](f.Type) || implements[io.Writer](f.Type)) {
			return false
		}
		found = found || f.IsExported()
	}
	return found
}

// CheckTarget finds a target that could not take the reply now, before the write is made.
func CheckTarget(out any) error {
	if isWriter(out) {
		return fmt.Errorf("the target is a writer (%T), into which no JSON can be decoded: pass a *[]byte and write that", out)
	}
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return fmt.Errorf("the reply cannot be stored in this %T: pass a pointer that is not nil", out)
	}
	return nil
}
