package endpoint

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// Path returns the escaped path and query of the request.
func (r *Request) Path() (string, error) {
	path, rest := "", r.Route
	for _, id := range r.IDs {
		literal, after, _ := strings.Cut(rest, "{")
		name, after, _ := strings.Cut(after, "}")
		// These three are left as they are by escaping, and would name another route.
		if id == "" || id == "." || id == ".." {
			return "", fmt.Errorf(`%s is %q: pass an ID that is not empty, "." or ".."`, name, id)
		}
		if !utf8.ValidString(id) {
			return "", notUTF8(name)
		}
		path, rest = path+literal+url.PathEscape(id), after
	}
	path, separator := path+rest, "?"
	for _, p := range r.Query {
		if p.Value == "" {
			continue
		}
		if !utf8.ValidString(p.Value) {
			return "", notUTF8(p.Name)
		}
		path, separator = path+separator+url.QueryEscape(p.Name)+"="+url.QueryEscape(p.Value), "&"
	}
	return path, nil
}

func notUTF8(name string) error {
	return fmt.Errorf("%s is not valid UTF-8: convert it from its encoding first", name)
}
