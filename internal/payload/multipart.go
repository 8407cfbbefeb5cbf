package payload

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// multipart describes a multipart/form-data body that has one file. Its bytes are a
// stored format, since a server takes only one body under a key. That is why they
// are written here, and not by mime/multipart, which may change with Go.
type multipart struct {
	Form                         map[string]string
	Field, FileName, ContentType string
}

// frame returns the body's type, and what comes before and after the content. The
// boundary is a hash of everything in the body, so no value can contain it.
func (m multipart) frame(content io.Reader) (contentType, head, tail string, err error) {
	names := slices.Sorted(maps.Keys(m.Form))
	texts := []string{m.Field, m.FileName, m.ContentType}
	for _, name := range names {
		texts = append(texts, name, m.Form[name])
	}
	hash := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(hash, "%d:%s,", len(text), text)
	}
	_, _ = io.WriteString(hash, "\n")
	if _, err := io.Copy(hash, content); err != nil {
		return "", "", "", err
	}
	boundary := hex.EncodeToString(hash.Sum(nil))

	var b strings.Builder
	part := "--" + boundary + "\r\nContent-Disposition: form-data"
	for _, name := range names {
		b.WriteString(part + parameter("name", name) + "\r\n\r\n" + m.Form[name] + "\r\n")
	}
	b.WriteString(part + parameter("name", m.Field) + parameter("filename", m.FileName) + "\r\nContent-Type: " + m.ContentType + "\r\n\r\n")
	return "multipart/form-data; boundary=" + boundary, b.String(), "\r\n--" + boundary + "--\r\n", nil
}

// parameter quotes a name. A control character, such as a line end, is percent-encoded
// as browsers do it. The exact name then follows as in RFC 2231, for readers that know that form.
func parameter(key, value string) string {
	var quoted, exact strings.Builder
	hasControl := false
	for _, c := range []byte(value) {
		switch {
		case c < ' ' || c == unicode.MaxASCII:
			hasControl = true
			fmt.Fprintf(&quoted, "%%%02X", c)
		case c == '"' || c == '\\':
			quoted.Write([]byte{'\\', c})
		default:
			quoted.WriteByte(c)
		}
		fmt.Fprintf(&exact, "%%%02X", c)
	}
	text := "; " + key + `="` + quoted.String() + `"`
	if hasControl {
		text += "; " + key + "*=UTF-8''" + exact.String()
	}
	return text
}
