// Package headers builds and checks the method and headers of a request, and reads the waits
// that the headers of a reply ask for.
package headers

import (
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Field is one header. Its name is in canonical form.
type Field struct{ Name, Value string }

// Merge returns a copy of base with the fields set. A later field replaces an
// earlier one with the same name, and a field with no name is left out.
func Merge(base http.Header, lists ...[]Field) http.Header {
	count := len(base)
	for _, fields := range lists {
		count += len(fields)
	}
	h, values := http.Header{}, make([]string, 0, count) // one array backs all the values
	for name, own := range base {
		values = append(values, own...)
		h[name] = slices.Clip(values[len(values)-len(own):])
	}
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

// Lookup finds a header even if its name is not in canonical form, and returns that spelling too.
func Lookup(h http.Header, name string) (spelling, value string) {
	if values, ok := h[name]; ok {
		return name, strings.Join(values, ", ")
	}
	for spelling, values := range h {
		if strings.EqualFold(spelling, name) {
			return spelling, strings.Join(values, ", ")
		}
	}
	return "", ""
}

// MediaType returns the Content-Type in lower case, without its parameters.
func MediaType(h http.Header) string {
	mediaType, _, _ := strings.Cut(First(h, "Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// AreValid reports whether net/http would send every name and value.
func AreValid(h http.Header) bool {
	for name, values := range h {
		if !IsName(name) || !IsValue(strings.Join(values, "")) {
			return false
		}
	}
	return true
}

// IsFraming reports whether net/http sets the header itself, to address and delimit a request.
func IsFraming(name string) bool {
	return name == "Host" || name == "Content-Length" || name == "Transfer-Encoding"
}

// IsName reports whether s may be the name of a header.
func IsName(s string) bool {
	return s != "" && IsVisibleASCII(s) && !strings.ContainsAny(s, `"(),/:;<=>?@[\]{}`)
}

// IsValue reports whether s may be the value of a header.
func IsValue(s string) bool {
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

// IsReadMethod reports whether the method is GET, HEAD, OPTIONS or QUERY.
func IsReadMethod(m string) bool {
	return m == http.MethodGet || m == http.MethodHead || m == http.MethodOptions || m == "QUERY"
}

// AcceptsHTML reports whether a request's Accept header names text/html. A wildcard does not count.
func AcceptsHTML(h http.Header) bool {
	_, accept := Lookup(h, "Accept")
	for item := range strings.SplitSeq(accept, ",") {
		if mediaType, params, _ := mime.ParseMediaType(item); mediaType == "text/html" {
			quality, err := strconv.ParseFloat(params["q"], 64)
			return err != nil || quality > 0
		}
	}
	return false
}
