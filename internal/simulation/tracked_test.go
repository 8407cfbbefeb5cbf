package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
)

type rawWrite struct {
	protocol           sursa.Protocol
	method, path, body string
}

// tracked makes the write as a vendor's SDK would, above a Transport and inside Track.
func (w rawWrite) tracked(apiKey string, tries int, opts ...sursa.ClientOption) (write, error) {
	transport, err := sursa.NewTransport(w.protocol, opts...)
	client := &http.Client{Transport: transport}
	return func(ctx context.Context, opts ...sursa.CallOption) (id string, err error) {
		err = sursa.Track(ctx, func(ctx context.Context) (err error) {
			for range tries { // after any failure, as a careless client does
				if id, err = w.send(ctx, client, apiKey); err == nil {
					break
				}
			}
			return err
		}, opts...)
		return id, err
	}, err
}

func (w rawWrite) send(ctx context.Context, client *http.Client, apiKey string) (id string, err error) {
	req, err := http.NewRequestWithContext(ctx, w.method, address+w.path, strings.NewReader(w.body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+apiKey)
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var reply struct {
		ID   string
		Data struct{ ID string }
	}
	_ = json.NewDecoder(resp.Body).Decode(&reply) // a reply with no ID fails below
	if id = reply.ID + reply.Data.ID; resp.StatusCode/100 != 2 || id == "" && w.method != http.MethodDelete {
		return "", errors.New("no object in the " + resp.Status)
	}
	return id, nil
}
