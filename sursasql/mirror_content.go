package sursasql

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sursa-go/sursa"
)

const maxContent = 32 << 20

// encodeCard returns the bytes that an upsert sends, which is what a row stores.
func encodeCard(card sursa.UpsertCardRequest) ([]byte, error) {
	body, err := sursa.JSONBody(card)
	if err != nil {
		return nil, err
	}
	if len(body.Data) > maxContent {
		return nil, invalid(fmt.Sprintf("the card is %d bytes of JSON, and the limit is 32 MiB", len(body.Data)))
	}
	if _, err := decodeCard(body.Data); err != nil { // as when the metadata is nested too deeply
		return nil, invalid(err.Error())
	}
	return body.Data, nil
}

// decodeCard leaves the metadata's values encoded, so that they are sent exactly as they were given.
func decodeCard(content []byte) (sursa.UpsertCardRequest, error) {
	var stored struct {
		sursa.UpsertCardRequest
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
	if err := json.Unmarshal(content, &stored); err != nil {
		return sursa.UpsertCardRequest{}, fmt.Errorf("the card's JSON cannot be read back: %w", err)
	}
	card := stored.UpsertCardRequest
	card.Metadata = make(sursa.Metadata, len(stored.Metadata))
	for name, value := range stored.Metadata {
		card.Metadata[name] = value
	}
	return card, nil
}

// hashOfDelete stands in for the hash of the content where there is none.
const hashOfDelete = "delete"

// hashOf is a stored format.
func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// digest has a hash of a card's title, body and metadata, or "" for each that is empty.
// Joined by commas, it is a stored format.
type digest [3]string

// notShown marks a field that was sent, and that the reply left out.
const notShown = "?"

func digestOf(title, body string, metadata sursa.Metadata) (d digest) {
	fields := [len(d)][]byte{[]byte(title), []byte(body)}
	if len(metadata) > 0 {
		fields[2], _ = json.Marshal(metadata) // it came from JSON
	}
	for i, field := range fields {
		if len(field) > 0 {
			d[i] = hashOf(field)
		}
	}
	return d
}

// digestOfReply is what Verify will expect of a card.
func digestOfReply(sent sursa.UpsertCardRequest, reply *sursa.Card) string {
	d := digestOf(reply.Title, reply.BodyMarkdown, reply.Metadata)
	for i, wasSent := range []bool{sent.Title != "", sent.BodyMarkdown != "", len(sent.Metadata) > 0} {
		if wasSent && d[i] == "" {
			d[i] = notShown
		}
	}
	return strings.Join(d[:], ",")
}

// differs compares a listed card with a stored digest, in the fields that the listing shows.
func (d digest) differs(stored string, isShown [3]bool) bool {
	var want digest
	copy(want[:], strings.Split(stored, ","))
	for i := range d {
		if isShown[i] && want[i] != notShown && want[i] != d[i] {
			return true
		}
	}
	return false
}
