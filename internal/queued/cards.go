package queued

import (
	"path"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/routes"
)

// Route is the method and the path of a typed method, or an error about the ID that it was given.
type Route struct {
	Method, Path string
	Err          error
}

func routeOf(r routes.Operation) Route { return Route{r.Method, r.Path, r.Err} }

// CreateTextCard is the route of Cards.CreateText.
func CreateTextCard() Route { return routeOf(routes.CreateTextCard()) }

// UpsertCard is the route of Cards.UpsertByExternalID.
func UpsertCard(externalID string) Route { return routeOf(routes.UpsertCard(externalID)) }

// UpdateCard is the route of Cards.Update.
func UpdateCard(id string) Route { return routeOf(routes.UpdateCard(id)) }

// DeleteCard is the route of Cards.Delete.
func DeleteCard(id string) Route { return routeOf(routes.DeleteCard(id)) }

// anyID stands for the last segment of a route.
const anyID = "ID"

func findCardMethod(client *sursa.Client, w Write) (routes.Operation, bool) {
	if client.Protocol().APIKeyEnv != sursa.DefaultProtocol().APIKeyEnv { // a protocol has no other name
		return routes.Operation{}, false
	}
	given, _, _ := strings.Cut(w.Path, "?")
	collection, id := path.Split(given)
	for _, op := range []routes.Operation{routes.CreateTextCard(), routes.UpsertCard(anyID), routes.UpdateCard(anyID), routes.DeleteCard(anyID)} {
		if op.Method == w.Method && (op.Path == given || id != "" && op.Path == collection+anyID) {
			return op, true
		}
	}
	return routes.Operation{}, false
}
