// Package expect holds the checks that the tests of several packages share. Each prints the value that it got.
package expect

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal checks that a value is the one that is wanted.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// Is checks that err matches each target.
func Is(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
}

// Contains checks that text has the part.
func Contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q does not contain %q", text, part)
	}
}

// Different checks that two values are not equal.
func Different[T comparable](t testing.TB, what string, a, b T) {
	t.Helper()
	if a == b {
		t.Errorf("both %s are %v, want them to differ", what, a)
	}
}

// Between checks that a value is from low to high.
func Between[T cmp.Ordered](t testing.TB, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s = %v, want from %v to %v", what, got, low, high)
	}
}

// AllFieldsSet checks that no exported field of a struct, or of a struct within it,
// is zero. It finds the new field that a field-by-field copy has forgotten.
func AllFieldsSet[T any](t testing.TB, value T) {
	t.Helper()
	for _, name := range zeroFields(reflect.ValueOf(value)) {
		t.Errorf("%T.%s is not set in %+v", value, name, value)
	}
}

func zeroFields(v reflect.Value) (names []string) {
	for f, field := range v.Fields() {
		switch {
		case !f.IsExported():
		case field.IsZero():
			names = append(names, f.Name)
		case field.Kind() == reflect.Struct:
			for _, inner := range zeroFields(field) {
				names = append(names, f.Name+"."+inner)
			}
		}
	}
	return names
}

// Filled returns a T in which every exported field is set, and every string is text.
// Its functions return zero values.
func Filled[T any](text string) (value T) {
	fill(reflect.ValueOf(&value).Elem(), text)
	return value
}

func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Func:
		v.Set(reflect.MakeFunc(v.Type(), func([]reflect.Value) (results []reflect.Value) {
			for result := range v.Type().Outs() {
				results = append(results, reflect.Zero(result))
			}
			return results
		}))
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() {
				fill(field, text)
			}
		}
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
