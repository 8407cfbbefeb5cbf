package fingerprint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"mime"
	"net/url"
	"slices"
	"strings"
)

// MaskedHash is like Hash, but leaves out what a client may make anew on each run: a multipart
// boundary, and the given keys wherever they stand. It returns "" if there is nothing to leave out.
func (r *Request) MaskedHash(ctx context.Context, keys ...string) (string, error) {
	contentType, masks := r.ContentType, masksFor(keys)
	if mediaType, params, _ := mime.ParseMediaType(contentType); strings.HasPrefix(mediaType, "multipart/") && params["boundary"] != "" {
		masks = append(masks, mask{"--" + params["boundary"], -1})
		delete(params, "boundary")
		contentType = mime.FormatMediaType(mediaType, params)
	}
	if len(masks) == 0 {
		return "", nil
	}

	path, query, sum := cmp.Or(r.URL.EscapedPath(), "/"), r.URL.RawQuery, sha256.New()
	body, err := r.Body.Open(ctx)
	if err != nil {
		return "", err
	}
	for _, m := range masks {
		path, query = strings.Replace(path, m.text, placeholder, m.times), strings.Replace(query, m.text, placeholder, m.times)
		body = &maskedReader{source: body, text: []byte(m.text), times: m.times}
	}
	if _, err := io.Copy(sum, body); err != nil {
		return "", err
	}
	return r.hash(path, query, contentType, hex.EncodeToString(sum.Sum(nil))), nil
}

const placeholder = "\x00masked\x00"

// mask is a text to replace that many times, or everywhere if that is negative.
type mask struct {
	text  string
	times int
}

// masksFor returns the spellings of each key in JSON, in a form and in a query.
func masksFor(keys []string) (masks []mask) {
	for _, key := range slices.Compact(keys) {
		quoted, _ := json.Marshal(key) // a string always encodes
		switch {
		case key == "":
		case len(key) < 16: // which may also stand in the request by chance, as an amount does
			masks = append(masks, mask{string(quoted), 1}, mask{"=" + url.QueryEscape(key), 1})
		default:
			masks = append(masks, mask{key, -1}, mask{string(quoted[1 : len(quoted)-1]), -1}, mask{url.QueryEscape(key), -1})
		}
	}
	return slices.Compact(masks)
}

// maskedReader replaces a text in what it reads, without holding all of that in memory.
type maskedReader struct {
	source io.Reader
	text   []byte
	times  int

	ready, held []byte // held may be the start of the text
	err         error
}

func (m *maskedReader) Read(p []byte) (int, error) {
	for len(m.ready) == 0 && m.err == nil && len(p) > 0 {
		var n int
		n, m.err = m.source.Read(p)
		m.held = append(m.held, p[:n]...)
		for m.times != 0 {
			before, after, found := bytes.Cut(m.held, m.text)
			if !found {
				break
			}
			m.ready, m.held = append(append(m.ready, before...), placeholder...), after
			m.times--
		}
		sure := len(m.held)
		if m.err == nil {
			sure = max(sure-len(m.text)+1, 0)
		}
		m.ready, m.held = append(m.ready, m.held[:sure]...), m.held[sure:]
	}
	if len(m.ready) == 0 {
		return 0, m.err
	}
	n := copy(p, m.ready)
	m.ready = m.ready[n:]
	return n, nil
}
