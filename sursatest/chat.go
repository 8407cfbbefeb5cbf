package sursatest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/gen"
	"github.com/sursa-go/sursa/internal/fake"
)

// SetChat sets the function that answers questions. It is called once for each
// request_id, and a repeated request gets the same answer. The fake streams one
// word in each event, then the sources, and then "done". The default answer
// repeats the question.
func (f *Fake) SetChat(answer func(sursa.ChatRequest) sursa.ChatAnswer) {
	f.core.Locked(func() { f.chat = answer })
}

func chatKey(c *fake.Call) string {
	var body gen.ChatBody
	_ = json.Unmarshal(c.Data, &body) // the route refuses a bad body
	return body.RequestID
}

func (f *Fake) answer(_ *fake.Call, req sursa.ChatRequest) fake.Reply {
	if req.Question == "" {
		return emptyField("question")
	}
	answer := sursa.ChatAnswer{Text: "You asked: " + req.Question}
	if chat := f.chat; chat != nil {
		f.core.Unlocked(func() { answer = chat(req) })
	}

	reply := fake.Reply{Status: http.StatusOK}
	add := func(eventType string, data []byte) {
		reply.Events = append(reply.Events, fake.Event{Type: eventType, Data: data})
	}
	for word := range strings.SplitAfterSeq(answer.Text, " ") {
		add(sursa.ChatEventDelta, fake.Encode(gen.ChatDelta{Text: &word}))
	}
	if answer.Sources != nil {
		add(sursa.ChatEventSources, fake.Encode(gen.ChatSources{Items: answer.Sources}))
	}
	f.chats++
	id := cmp.Or(answer.ConversationID, req.ConversationID, fmt.Sprintf("conversation_%09d", f.chats))
	add(sursa.ChatEventDone, fake.Encode(gen.ChatDone{ConversationID: id}))
	return reply
}
