package content

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa/internal/headers"
)

// ReadDocument reports whether a body is whole JSON, and whether it has an "error" or "errors" at its top level.
func ReadDocument(body []byte) (isWhole, namesError bool) {
	if body = trimStart(body); !json.Valid(body) {
		return false, false
	}
	var top struct{ Error, Errors json.RawMessage }
	_ = json.Unmarshal(body, &top) // JSON that is no object has no members
	return true, top.Error != nil || top.Errors != nil
}

// xmlOutline is what the top of an XML document holds.
type xmlOutline struct {
	state xmlState
	root  string
}

type xmlState int

const (
	notXML xmlState = iota
	cutXML          // it is well formed as far as it goes
	wholeXML
)

func readXML(text []byte) (doc xmlOutline) {
	rest := bytes.NewReader(text)
	dec := xml.NewDecoder(rest)
	dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // only the names matter
	for depth := 0; ; {
		token, err := dec.Token()
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			if depth == 0 && doc.root != "" {
				return doc
			} else if depth == 0 {
				doc.root = name
			}
			depth++
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth == 0 && len(bytes.TrimSpace(token)) > 0 {
				return doc
			}
		case nil:
			if errors.Is(err, io.EOF) && doc.root != "" {
				doc.state = wholeXML
			} else if rest.Len() == 0 {
				doc.state = cutXML
			}
			return doc
		}
	}
}

// IsDocumentType reports whether a reply with this media type and length is one that ends, such as JSON or XML.
// A sequence of documents, such as NDJSON, may go on for ever unless it has a length.
func IsDocumentType(mediaType string, length int64) bool {
	if strings.Contains(mediaType, "json") {
		return length >= 0 || isJSONType(mediaType)
	}
	return strings.HasSuffix(mediaType, "/xml") || strings.HasSuffix(mediaType, "+xml")
}

// isJSONType reports whether a media type is that of one JSON document.
func isJSONType(mediaType string) bool {
	return strings.Contains(mediaType, "json") && !isSequenceType(mediaType)
}

func isSequenceType(mediaType string) bool {
	for _, sign := range [...]string{"ndjson", "ldjson", "jsonl", "json-lines", "json-seq", "stream+json", "json-stream"} {
		if strings.Contains(mediaType, sign) {
			return true
		}
	}
	return IsRPCStreamType(mediaType)
}

// IsRPCStreamType reports whether a media type is gRPC's, or that of a Connect stream.
func IsRPCStreamType(mediaType string) bool {
	return strings.HasPrefix(mediaType, "application/grpc") || strings.HasPrefix(mediaType, "application/connect+")
}

// EndsWithItsConnection reports whether a reply's body gives no read error when it is cut.
func EndsWithItsConnection(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
}

// IsCutJSON reports whether a body that was read without an error may be only the start of a JSON document.
func IsCutJSON(resp *http.Response, body []byte) bool {
	if !EndsWithItsConnection(resp) || !isJSONType(headers.MediaType(resp.Header)) {
		return false
	}
	body = TrimByteOrderMark(Inflate(body, resp.Header))
	return len(body) > 0 && !IsHTML(body) && !json.Valid(body)
}

// StartsJSON reports whether a body is well-formed JSON as far as it goes, and stops short. An empty one does.
func StartsJSON(body []byte) bool {
	err := json.NewDecoder(bytes.NewReader(body)).Decode(new(json.RawMessage))
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
