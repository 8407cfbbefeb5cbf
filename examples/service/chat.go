package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/sursa-go/sursa"
)

// chat passes an answer on to a browser's EventSource, piece by piece.
func (s *service) chat(w http.ResponseWriter, r *http.Request) {
	client := s.tenants[r.Header.Get("X-Tenant")]
	if client == nil {
		http.Error(w, "send X-Tenant", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	answer := client.Chat.Stream(r.Context(), sursa.ChatRequest{Question: r.FormValue("q")},
		sursa.WithCallTimeout(5*time.Minute), sursa.WithAttemptTimeout(30*time.Second))
	for event, err := range answer {
		if err != nil {
			event.Type = "failed"
		}
		// As JSON, so that a line end in the text cannot end the event.
		data, _ := json.Marshal(map[string]any{"text": event.Text, "sources": event.Sources, "conversation_id": event.ConversationID})
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Type, data)
		_ = http.NewResponseController(w).Flush()
	}
}
