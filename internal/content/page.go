package content

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa/internal/headers"
)

// IsHTML reports whether a body is an HTML document by its bytes alone.
func IsHTML(body []byte) bool {
	body = trimStart(body)
	return len(body) > 0 && body[0] == '<' && strings.HasPrefix(http.DetectContentType(body), "text/html")
}

// IsPage reports whether a whole body is a page for people, and not an API's reply. The
// label alone does not decide, since Express calls a plain "ok" HTML.
func IsPage(body []byte, h http.Header) bool {
	page, _ := startsPage(body, h, true)
	return page
}

// pageSniffLength is how much of a body that is still arriving is looked at.
const pageSniffLength = 4096

// StartsPage is like IsPage for the first bytes of a body, as they came off the wire. If
// it is not yet sure, ask again with more.
func StartsPage(start []byte, h http.Header, isWhole bool) (page, sure bool) {
	isLong := len(start) >= pageSniffLength
	if isLong {
		start, isWhole = start[:pageSniffLength], false
	}
	if isGzip(h) {
		start = inflate(start)
	}
	page, sure = startsPage(start, h, isWhole)
	return page, sure || isLong
}

// startsPage says what the body is taken for if no more of it is read.
func startsPage(start []byte, h http.Header, isWhole bool) (page, sure bool) {
	const longestTag = len("<!DOCTYPE HTML>") // that http.DetectContentType knows
	text := trimStart(start)
	switch {
	case len(text) == 0 || text[0] != '<':
		return false, isWhole || !bytes.HasPrefix([]byte(byteOrderMark), text)
	case IsHTML(text):
		return true, true
	case !IsPageType(headers.MediaType(h)):
		return false, isWhole || len(text) >= longestTag
	}
	const parsedLength = 64 << 10 // parsing takes some thirty times a text's size in memory
	if len(text) > parsedLength {
		text, isWhole = text[:parsedLength], false
	}
	doc := readXML(text)
	if doc.state == cutXML && !isWhole {
		return doc.root == "" || isHTMLElement(doc.root), doc.root != ""
	}
	return doc.state != wholeXML || isHTMLElement(doc.root), true
}

// IsPageType reports whether a media type is HTML or XHTML.
func IsPageType(mediaType string) bool {
	return mediaType == "text/html" || mediaType == "application/xhtml+xml"
}

func isHTMLElement(name string) bool {
	const elements = " a abbr address area article aside audio b base bdi bdo big blockquote body br button canvas caption center" +
		" cite code col colgroup data datalist dd del details dfn dialog div dl dt em embed fieldset figcaption figure font footer" +
		" form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html i iframe img input ins kbd label legend li link main map" +
		" mark marquee math menu meta meter nav noframes noscript object ol optgroup option output p picture pre progress q rp rt" +
		" ruby s samp script search section select slot small source span strike strong style sub summary sup svg table tbody td" +
		" template textarea tfoot th thead time title tr track tt u ul var video wbr "
	return strings.Contains(elements, " "+strings.ToLower(name)+" ")
}

const byteOrderMark = "\uFEFF"

func trimStart(body []byte) []byte {
	return bytes.TrimLeft(TrimByteOrderMark(body), " \t\r\n\f")
}

// TrimByteOrderMark removes what some servers put before UTF-8 text, and what no JSON decoder takes.
func TrimByteOrderMark(body []byte) []byte { return bytes.TrimPrefix(body, []byte(byteOrderMark)) }
