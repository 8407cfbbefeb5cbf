package queued

import (
	"context"
	"path"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/routes"
)

// Route is the method and the path of a typed method, or an error about the ID that it was given.
type Route struct {
	Method, Path string
	Err          error
}

func routeOf(r endpoint.Route) Route { return Route{r.Method, r.Path, r.Err} }

// CreateTextCard is the route of Cards.CreateText.
func CreateTextCard() Route { return routeOf(routes.CreateTextCard()) }

// UpsertCard is the route of Cards.UpsertByExternalID.
func UpsertCard(externalID string) Route { return routeOf(routes.UpsertCard(externalID)) }

// UpdateCard is the route of Cards.Update.
func UpdateCard(id string) Route { return routeOf(routes.UpdateCard(id)) }

// DeleteCard is the route of Cards.Delete.
func DeleteCard(id string) Route { return routeOf(routes.DeleteCard(id)) }

type cardMethod struct {
	name  string
	route Route
	call  func(context.Context, sender, endpoint.Request, []sursa.CallOption) error
}

// anyID stands for the last segment of a route.
const anyID = "ID"

func findCardMethod(client *sursa.Client, w Write) (cardMethod, bool) {
	if client.Protocol().APIKeyEnv != sursa.DefaultProtocol().APIKeyEnv { // a protocol has no other name
		return cardMethod{}, false
	}
	given, _, _ := strings.Cut(w.Path, "?")
	collection, id := path.Split(given)
	for _, m := range []cardMethod{
		{"Cards.CreateText", CreateTextCard(), sendForCard},
		{"Cards.UpsertByExternalID", UpsertCard(anyID), sendForCard},
		{"Cards.Update", UpdateCard(anyID), sendForCard},
		{"Cards.Delete", DeleteCard(anyID), sendForNothing},
	} {
		if m.route.Method == w.Method && (m.route.Path == given || id != "" && m.route.Path == collection+anyID) {
			return m, true
		}
	}
	return cardMethod{}, false
}

func sendForCard(ctx context.Context, send sender, req endpoint.Request, opts []sursa.CallOption) error {
	_, err := endpoint.Call(ctx, send, req, func(c *sursa.Card) error { return endpoint.Require("id", c.ID != "") }, opts)
	return err
}

func sendForNothing(ctx context.Context, send sender, req endpoint.Request, opts []sursa.CallOption) error {
	return endpoint.Into(ctx, send, req, nil, opts)
}
