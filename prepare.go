package sursa

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/internal/endpoint"
	"github.com/sursa-go/sursa/internal/wire"
)

// newCall checks the arguments and fixes the URL, the key and the bytes that every attempt will send.
func newCall(client *Client, req *endpoint.Request, out any, opts []CallOption) *call {
	c := &call{
		client:     client,
		callConfig: callConfig{settings: client.defaults},
		Call:       Call{Operation: req.Name, Method: req.Method},
		target:     target{out: out, check: req.Check},
	}
	c.sink, _ = out.(eventSink)
	// Each step runs even after an error, so a refused call still reports its
	// path, its key and, if it is a resend, an unknown outcome.
	for _, err := range [...]error{
		c.apply(opts),
		c.setURL(req),
		c.setKey(req),
		c.setBody(req),
		c.target.validate(),
		client.checkHeaders(c.headers[len(client.defaults.headers):]),
	} {
		if err != nil {
			c.history.stop(invalid(err), false)
			break
		}
	}
	return c
}

func (c *call) setURL(req *endpoint.Request) error {
	target, err := req.Path()
	if err != nil {
		c.Path = req.Route
		return err
	}
	var query string
	c.Path, query, _ = strings.Cut(target, "?")
	c.url, err = c.client.base.Join(c.Path, query)
	return err
}

// setKey settles whether the call writes, and under which key.
func (c *call) setKey(req *endpoint.Request) error {
	p := &c.client.protocol
	c.writes, c.keyField = wire.IsWriteMethod(c.Method) && !req.ReadOnly, req.KeyField
	mayBeReadOnly := !c.writes || c.Method == http.MethodPost && req.Name == operationDo
	if c.readOnly && mayBeReadOnly && c.givenKey == "" {
		c.writes = false
	}
	if c.writes && slices.Contains(p.KeyMethods, c.Method) {
		if c.key = c.givenKey; c.key == "" {
			c.key = NewIdempotencyKey()
		}
		c.response.IdempotencyKey = c.key
	}
	resend := !c.resentSince.IsZero()
	if resend && c.givenKey != "" {
		c.history.unknown, c.history.firstSent = true, c.resentSince
	}

	switch {
	case !wire.IsWriteMethod(c.Method) && !wire.IsReadMethod(c.Method):
		return fmt.Errorf("the method is %q: use GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE, in upper case", c.Method)
	case c.readOnly && !mayBeReadOnly:
		return errors.New("WithReadOnly is for a POST made with Do, and this call writes: leave it out")
	case c.readOnly && c.givenKey != "":
		return errors.New("a call made WithReadOnly has no key: leave out it or WithIdempotencyKey")
	case resend && c.givenKey == "":
		return errors.New("WithResend needs the key of the first send: add WithIdempotencyKey")
	case resend && !c.repeatable():
		return fmt.Errorf("WithResend could repeat the write, since this API takes no key on %s: check whether it happened", c.Method)
	case c.key != "" && !wire.IsHeaderValue(p.FormatKey(c.key)):
		return errors.New("Protocol.FormatKey returned a control character, which a header cannot hold")
	}
	return nil
}

func (c *call) setBody(req *endpoint.Request) (err error) {
	if c.body, err = encodeBody(req.Body); err != nil {
		return err
	}
	if c.keyField != "" {
		c.addFields(map[string]any{c.keyField: c.key}) // last, so that it wins
	}
	if len(c.extraFields) == 0 {
		return nil
	}
	switch req.Body.(type) {
	case RawBody, *RawBody:
		return errors.New("WithExtraFields cannot change a RawBody: put the fields in its Data")
	case nil:
		if wire.IsReadMethod(c.Method) || c.Method == http.MethodDelete {
			return errors.New("WithExtraFields needs a JSON body, and this call has none: use Do to add to the query")
		}
	}
	c.body, err = mergeFields(c.body, c.extraFields)
	return err
}
