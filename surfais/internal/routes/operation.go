package routes

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// Operation is the name, the method and the escaped path of one call.
type Operation struct {
	Name, Method, Path string
	Err                error // about the first ID that cannot be sent
}

// fillPath puts an escaped ID in place of the first pair of braces in the path.
func (o *Operation) fillPath(escaped string, err error) {
	before, rest, _ := strings.Cut(o.Path, "{")
	name, after, _ := strings.Cut(rest, "}")
	switch id, _ := url.PathUnescape(escaped); {
	case o.Err != nil || err != nil:
		o.Err = cmp.Or(o.Err, err)
	case id == "" || id == "." || id == "..": // these would name another route
		o.Err = fmt.Errorf(`%s is %q: pass an ID that is not empty, "." or ".."`, name, id)
	case !utf8.ValidString(id):
		o.Err = fmt.Errorf("%s is not valid UTF-8: convert it from its encoding first", name)
	default:
		o.Path = before + escaped + after
	}
}
