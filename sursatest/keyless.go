package sursatest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// search finds the cards that hold the query, in any case, oldest first.
func (f *Fake) search(_ *fake.Call, req sursa.SearchRequest) fake.Reply {
	switch {
	case req.Query == "":
		return emptyField("query")
	case req.Limit < 0:
		return invalidLimit("body")
	}
	hits := []sursa.SearchHit{}
	for _, id := range f.cards.ids {
		card := f.cards.byID[id]
		text := strings.ToLower(card.Title + "\n" + card.BodyMarkdown)
		if len(hits) < cmp.Or(req.Limit, 10) && strings.Contains(text, strings.ToLower(req.Query)) {
			hits = append(hits, sursa.SearchHit{CardID: id, Title: card.Title, Snippet: fmt.Sprintf("%.120s", card.BodyMarkdown), Score: 1})
		}
	}
	return fake.JSON(http.StatusOK, sursa.SearchResults{Items: hits})
}

// resolve echoes its request, since the shape of the real reply is not known.
func resolve(_ *fake.Call, body json.RawMessage) fake.Reply { return fake.JSON(http.StatusOK, body) }

// putDocument takes any source to exist.
func (f *Fake) putDocument(c *fake.Call, req sursa.PutDocumentRequest) fake.Reply {
	if req.Title == "" {
		return emptyField("title")
	}
	id, content := [2]string{c.PathValue("source_id"), c.PathValue("external_id")}, string(fake.Encode(req))
	status := "updated"
	switch f.documents[id] {
	case "":
		status = "created"
	case content:
		status = "unchanged"
	}
	f.documents[id] = content
	return fake.JSON(http.StatusOK, sursa.DocumentResult{Status: status})
}
