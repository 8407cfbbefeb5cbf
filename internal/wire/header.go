package wire

import (
	"net/http"
	"slices"
	"strings"
)

// Field is one header. Its name is in canonical form.
type Field struct{ Name, Value string }

// Header makes a header of the fields, of which a later one replaces an earlier
// one with the same name. A field with no name is left out.
func Header(lists ...[]Field) http.Header {
	count := 0
	for _, fields := range lists {
		count += len(fields)
	}
	h, values := http.Header{}, make([]string, 0, count) // one array backs all the values
	for _, fields := range lists {
		for _, f := range fields {
			if f.Name != "" {
				values = append(values, f.Value)
				h[f.Name] = slices.Clip(values[len(values)-1:])
			}
		}
	}
	return h
}

// First is h.Get for a name that is already in canonical form.
func First(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// IsFramingHeader reports whether net/http sets the header itself, to address and delimit a request.
func IsFramingHeader(name string) bool {
	return name == "Host" || name == "Content-Length" || name == "Transfer-Encoding"
}

// IsHeaderName reports whether s may be the name of a header.
func IsHeaderName(s string) bool {
	return s != "" && IsVisibleASCII(s) && !strings.ContainsAny(s, `"(),/:;<=>?@[\]{}`)
}

// IsHeaderValue reports whether s may be the value of a header.
func IsHeaderValue(s string) bool {
	for _, c := range []byte(s) {
		if c < ' ' && c != '\t' || c == 0x7f {
			return false
		}
	}
	return true
}

// IsVisibleASCII reports whether s has only printable ASCII characters, and no space.
func IsVisibleASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// IsWriteMethod reports whether the method is POST, PUT, PATCH or DELETE.
func IsWriteMethod(m string) bool {
	return m == http.MethodPost || m == http.MethodPut || m == http.MethodPatch || m == http.MethodDelete
}

// IsReadMethod reports whether the method is GET, HEAD or OPTIONS.
func IsReadMethod(m string) bool {
	return m == http.MethodGet || m == http.MethodHead || m == http.MethodOptions
}
