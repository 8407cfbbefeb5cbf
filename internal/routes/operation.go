package routes

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// Operation is the name, the method and the address of one call. The generated functions build
// one from parameters that oapi-codegen's runtime has styled and escaped.
type Operation struct {
	Name     string // such as "Cards.Get"
	ReadOnly bool   // it is a POST that only reads
	Method   string
	Path     string // escaped; a parameter that could not be filled in keeps its braces
	Query    string // escaped, without the "?"
	Err      error  // about the first parameter that cannot be sent
}

// fillPath puts a styled parameter in place of the first pair of braces in the path.
func (r *Operation) fillPath(styled string, err error) {
	before, rest, _ := strings.Cut(r.Path, "{")
	name, after, _ := strings.Cut(rest, "}")
	// These three are left as they are by escaping, and would name another route.
	if err == nil && (styled == "" || styled == "." || styled == "..") {
		err = fmt.Errorf(`%s is %q: pass an ID that is not empty, "." or ".."`, name, styled)
	}
	if r.accepts(name, styled, err) {
		r.Path = before + styled + after
	}
}

// addQuery adds a styled parameter, such as "limit=2", to the query.
func (r *Operation) addQuery(styled string, err error) {
	name, _, _ := strings.Cut(styled, "=")
	if r.accepts(name, styled, err) {
		r.Query = strings.TrimPrefix(r.Query+"&"+styled, "&")
	}
}

func (r *Operation) accepts(name, styled string, err error) bool {
	if text, _ := url.PathUnescape(styled); err == nil && !utf8.ValidString(text) {
		err = fmt.Errorf("%s is not valid UTF-8: convert it from its encoding first", name)
	}
	if r.Err == nil {
		r.Err = err
	}
	return r.Err == nil
}
