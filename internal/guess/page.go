package guess

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/internal/jsonbody"
)

// CheckLastPage is for a page with no next_cursor. It returns [ErrNoCursor] if the page shows in
// another way that more follow. It looks at the Link header, at the page's members and at
// the members of those. It never looks into an array, so the items play no part.
func (r Reply) CheckLastPage() error {
	query, _ := url.ParseQuery(r.Query) // the SDK encoded it
	p := paging{sent: query.Get("cursor")}
	for name, value := range jsonbody.Members(r.Body) {
		p.see(nil, name, value)
		for inner, value := range jsonbody.Members(value) {
			p.see(name, inner, value)
		}
	}
	if slices.ContainsFunc(r.Header.Values("Link"), linksToNext) {
		p.sign = cmp.Or(p.sign, "its Link header")
	}
	if p.sign == "" || p.isLast {
		return nil
	}
	return r.Wrong(fmt.Errorf("%w, although %s shows that more pages follow", ErrNoCursor, p.sign))
}

// paging is what a page says about the next one.
type paging struct {
	sent   string // the cursor of the request
	sign   string // the first thing to show that more pages follow
	isLast bool   // a flag says that none does, which overrides every sign
}

func (p *paging) see(parent, name, value []byte) {
	var buffer [len("nextpagecursor")]byte
	var isSign bool
	switch folded := fold(buffer[:0], name); string(folded) {
	case "hasmore", "hasnext", "hasnextpage":
		isSign, p.isLast = string(value) == "true", p.isLast || string(value) == "false"
	case "cursor",
		"next", "nextcursor", "nexttoken", "nexturl", "nextlink", "nextoffset",
		"nextpage", "nextpagecursor", "nextpagetoken", "nextpageurl", "nextpagelink", "nextpageoffset":
		isSign = p.leadsOn(value)
	}
	if !isSign || p.sign != "" {
		return
	}
	if p.sign = quote(name); parent != nil {
		p.sign += " in " + quote(parent)
	}
}

// fold appends a name in lower case and without underscores. It returns nil if that does not fit.
func fold(buffer, name []byte) []byte {
	for _, c := range name {
		switch {
		case c == '_':
		case len(buffer) == cap(buffer):
			return nil
		case 'A' <= c && c <= 'Z':
			buffer = append(buffer, c-'A'+'a')
		default:
			buffer = append(buffer, c)
		}
	}
	return buffer
}

// leadsOn reports whether a value could be the way to another page. An object such as {"href":null} could not.
func (p *paging) leadsOn(value []byte) bool {
	if value[0] != '{' {
		return p.isNew(value)
	}
	for _, inner := range jsonbody.Members(value) {
		if p.isNew(inner) {
			return true
		}
	}
	return false
}

// isNew reports whether a value is filled, and is not an echo of the cursor that was sent.
func (p *paging) isNew(value []byte) bool {
	return isFilled(value) && string(jsonbody.Text(value)) != p.sent
}

func isFilled(value []byte) bool {
	switch value[0] {
	case 'n', 'f':
		return false
	case 't':
		return true
	case '"':
		return len(value) > len(`""`)
	case '{', '[':
		return len(bytes.TrimSpace(value[1:len(value)-1])) > 0
	default: // a number, which is zero if it has no other digit before its exponent
		rest := bytes.TrimLeft(value, "-0.")
		return len(rest) > 0 && rest[0] != 'e' && rest[0] != 'E'
	}
}

// linkPart matches the target of a link or one of its parameters, as RFC 8288 defines them.
var linkPart = regexp.MustCompile(`<[^>]*>|;\s*([^\s=;,]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;,]*)`)

// linksToNext reports whether the value of a Link header has a link with the relation "next".
func linksToNext(header string) bool {
	for hasTarget := false; ; {
		at := linkPart.FindStringSubmatchIndex(header)
		switch {
		case at == nil:
			return false
		case header[at[0]] == '<':
			hasTarget = at[1]-at[0] > len("<>")
		case hasTarget && strings.EqualFold(header[at[2]:at[3]], "rel"):
			for relation := range strings.FieldsSeq(strings.Trim(header[at[4]:at[5]], `"`)) {
				if strings.EqualFold(relation, "next") {
					return true
				}
			}
		}
		header = header[at[1]:]
	}
}
