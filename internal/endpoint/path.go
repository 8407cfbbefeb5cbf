package endpoint

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/oapi-codegen/runtime"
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
		segment, err := escape("simple", runtime.ParamLocationPath, name, id)
		if err != nil {
			return "", err
		}
		path, rest = path+literal+segment, after
	}
	path, separator := path+rest, "?"
	for _, p := range r.Query {
		if p.Value == "" {
			continue
		}
		pair, err := escape("form", runtime.ParamLocationQuery, p.Name, p.Value)
		if err != nil {
			return "", err
		}
		path, separator = path+separator+pair, "&"
	}
	return path, nil
}

func escape(style string, in runtime.ParamLocation, name, value string) (string, error) {
	if !utf8.ValidString(value) {
		return "", fmt.Errorf("%s is not valid UTF-8: convert it from its encoding first", name)
	}
	return runtime.StyleParamWithOptions(style, true, name, value, runtime.StyleParamOptions{ParamLocation: in})
}
