package sursa_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
)

// document is a JSON value that happens to be a reader and a writer.
type document struct{ Title string }

func (document) Read([]byte) (int, error)    { return 0, io.EOF }
func (document) Write(p []byte) (int, error) { return len(p), nil }

// quoted is a reader and a writer that encodes itself.
type quoted struct{ *bytes.Buffer }

func (q quoted) MarshalJSON() ([]byte, error)    { return json.Marshal(q.String()) }
func (q quoted) UnmarshalJSON(data []byte) error { return errOf(q.Write(data)) }

func TestContentIsNotEncodedAsAValue(t *testing.T) {
	s := newScript(t, reply(200, `{"Title":"back"}`))
	client := newClient(t, s.transport)
	var reader io.Reader = strings.NewReader("text")
	for _, body := range []any{reader, &reader, bytes.Buffer{}, os.Stdin, io.LimitReader(reader, 1), io.NopCloser(reader), bufio.NewReader(reader)} {
		err := client.Do(t.Context(), "POST", "/v1/x", body, nil)
		is(t, err, sursa.ErrInvalidArgument)
		says(t, err, "RawBody")
		is(t, errOf(sursa.JSONBody(body)), sursa.ErrInvalidArgument)
	}
	for _, target := range []any{new(bytes.Buffer), new(strings.Builder), os.Stdout, io.Discard, new(io.Discard)} {
		err := client.Catalog.Resolve(t.Context(), 1, target)
		is(t, err, sursa.ErrInvalidArgument)
		says(t, err, "*[]byte")
	}
	equal(t, "requests", len(s.requests()), 0)

	doc, own := document{"out"}, quoted{bytes.NewBufferString("own")}
	noError(t, client.Do(t.Context(), "POST", "/v1/x", doc, &doc))
	noError(t, client.Do(t.Context(), "POST", "/v1/x", own, &own))
	equal(t, "bodies", s.requests()[0].body+s.requests()[1].body, `{"Title":"out"}"own"`)
	equal(t, "targets", doc.Title+own.String(), `backown{"Title":"back"}`)
}

// private sends a field that encoding/json could not see.
type private struct {
	text  string
	cycle map[string]any
}

func (p private) MarshalJSON() ([]byte, error) { return json.Marshal(p.text) }

func TestOnlyTextThatIsSentMustBeUTF8(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"], cycle["list"] = cycle, []any{cycle}
	type inner struct{ Text string }
	type body struct {
		inner
		Text    string
		Skipped map[string]any `json:"-"`
		Dropped string         `json:"-"`
		hidden  string
		Own     private
	}
	const honest = `\ufffd and ` + "\uFFFD"
	value := body{inner{"shadowed \xff"}, honest, cycle, "\xff", "\xff", private{honest, cycle}}
	noError(t, errOf(sursa.JSONBody(value)))

	value.Own.text = "caf\xe9"
	says(t, errOf(sursa.JSONBody(value)), "body.Own.text is not valid UTF-8")
}

// rawText encodes itself without checking its bytes.
type rawText string

func (r rawText) MarshalJSON() ([]byte, error) { return []byte(`"` + r + `"`), nil }

type rawStruct struct{ Text string }

func (r *rawStruct) MarshalJSON() ([]byte, error) { return rawText(r.Text).MarshalJSON() }

// A long body of plain strings is spared one of the checks, so each way into it is tried.
func TestLongTextMustBeUTF8Too(t *testing.T) {
	long := strings.Repeat("返金（14日）\uFFFD", 1000)
	for name, body := range map[string]func(text string) any{
		"a string": func(text string) any { return sursa.CreateTextCardRequest{BodyMarkdown: text} },
		"raw JSON in a map": func(text string) any {
			return sursa.CreateTextCardRequest{Metadata: sursa.Metadata{"raw": json.RawMessage(`"` + text + `"`)}}
		},
		"a field that encodes itself":  func(text string) any { return struct{ Text rawText }{rawText(text)} },
		"a struct that encodes itself": func(text string) any { return &rawStruct{text} },
	} {
		t.Run(name, func(t *testing.T) {
			noError(t, errOf(sursa.JSONBody(body(long))))
			err := errOf(sursa.JSONBody(body(strings.ReplaceAll(long, "\uFFFD", "") + "caf\xe9")))
			is(t, err, sursa.ErrInvalidArgument)
			says(t, err, "UTF-8")
		})
	}
}
