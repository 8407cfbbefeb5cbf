package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/baseurl"
	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/pace"
	"github.com/sursa-go/sursa/internal/transport"
)

// engine is what all the calls of a client have in common, apart from the API key.
type engine struct {
	protocol   Protocol
	address    baseurl.Address
	httpClient http.Client // a copy, of which Transport, Jar and Timeout are used
	logger     *slog.Logger
	defaults   settings
	pacer      *pace.Pacer // nil if pacing is off
	calls      *sync.Pool  // of *call
	unusable   error       // set if no constructor made it
}

func newEngine(cfg *clientConfig, protocol Protocol) (*engine, error) {
	address, err := findAddress(cfg.baseURL, &protocol)
	if err != nil {
		return nil, err
	}
	e := &engine{protocol: protocol, address: address, pacer: new(pace.Pacer), calls: new(sync.Pool)}
	e.configure(cfg)
	if cfg.httpClient == nil {
		e.httpClient.Transport = transport.New()
	}
	return e, nil
}

// configure takes what the options have set, and keeps the rest.
func (e *engine) configure(cfg *clientConfig) {
	e.defaults, e.logger = cfg.settings, cmp.Or(cfg.logger, e.logger)
	if cfg.withoutPacing {
		e.pacer = nil
	}
	if cfg.httpClient != nil {
		e.httpClient = *cfg.httpClient
	}
}

// attemptTimeout is the shorter of the settings' timeout and the HTTP client's.
func (e *engine) attemptTimeout(s *settings) time.Duration {
	if theirs := e.httpClient.Timeout; theirs > 0 {
		return min(theirs, s.attemptTimeout)
	}
	return s.attemptTimeout
}

func findAddress(given string, p *Protocol) (baseurl.Address, error) {
	address := cmp.Or(given, os.Getenv(p.BaseURLEnv), p.BaseURL)
	if address == "" {
		return baseurl.Address{}, errors.New("no address: set Protocol.BaseURL or use WithBaseURL")
	}
	name := "the base URL"
	if given == "" && address != p.BaseURL {
		name += " in $" + p.BaseURLEnv
	}
	return baseurl.Parse(name, address, p.PathPrefix)
}

func findCredential(given string, p *Protocol) (*credential.Credential, error) {
	key := strings.TrimSpace(cmp.Or(given, os.Getenv(p.APIKeyEnv)))
	switch {
	case key == "" && p.APIKeyEnv == "":
		return nil, errors.New("no API key: use WithAPIKey")
	case key == "":
		return nil, fmt.Errorf("no API key: set %s or use WithAPIKey", p.APIKeyEnv)
	}
	return credential.New(key, p.authorizer())
}

// settings are what a call inherits from its client. Options clip a slice
// before they append to it, since the client's other calls share it.
type settings struct {
	policy         RetryPolicy
	attemptTimeout time.Duration
	callTimeout    time.Duration // zero if there is none
	headers        []headers.Field
	attemptHooks   []func(context.Context, Attempt)
	callHooks      []callHook
}

func defaultSettings() settings {
	return settings{policy: defaultPolicy(), attemptTimeout: 30 * time.Second}
}

type clientConfig struct {
	settings
	apiKey, baseURL string
	httpClient      *http.Client
	logger          *slog.Logger
	protocol        *Protocol
	withoutPacing   bool
}

type callConfig struct {
	settings
	operation    string
	givenKey     string
	receipt      Receipt
	resend       *time.Time // what WithResend was given
	responseInto *Response
	extraFields  map[string]any
	readOnly     bool
	receiptHooks []func(context.Context, Receipt) error
}

type (
	clientOption func(*clientConfig) error
	callOption   func(*callConfig) error
	option       func(*settings) error
)

func (o clientOption) applyToClient(c *clientConfig) error { return o(c) }
func (o callOption) applyToCall(c *callConfig) error       { return o(c) }
func (o option) applyToClient(c *clientConfig) error       { return o(&c.settings) }
func (o option) applyToCall(c *callConfig) error           { return o(&c.settings) }

var errNilOption = errors.New("an option is nil: leave it out")

// unless returns an error with the given text if ok is false.
func unless(ok bool, text string) error {
	if !ok {
		return errors.New(text)
	}
	return nil
}

func (c *clientConfig) apply(opts []ClientOption) error {
	for _, opt := range opts {
		if opt == nil {
			return errNilOption
		}
		if err := opt.applyToClient(c); err != nil {
			return err
		}
	}
	return nil
}

// apply returns the first error but applies every option, so that a refused
// call still fills its Response, runs its hooks and knows that it is a resend.
func (c *callConfig) apply(opts []CallOption) error {
	var first error
	for _, opt := range opts {
		if opt == nil {
			first = cmp.Or(first, errNilOption)
		} else {
			first = cmp.Or(first, opt.applyToCall(c))
		}
	}
	return first
}

func (c *callConfig) addFields(fields map[string]any) {
	if c.extraFields == nil {
		c.extraFields = make(map[string]any, len(fields))
	}
	maps.Copy(c.extraFields, fields)
}

// checkHeaders vets what WithHeader was given. Values may be secret, so no error shows one.
func checkHeaders(fields []headers.Field, p *Protocol, cred *credential.Credential) error {
	for _, f := range fields {
		switch {
		case !headers.IsName(f.Name):
			return fmt.Errorf("WithHeader got %q, which is not a valid header name: use letters, digits and hyphens", cred.Redact(f.Name))
		case f.Name == p.KeyHeader:
			return fmt.Errorf("WithHeader cannot set %s: use WithIdempotencyKey", f.Name)
		case cred.IsCarriedBy(f.Name):
			return fmt.Errorf("WithHeader cannot set %s, which carries the API key: use WithAPIKey, or under a Transport set it on the request", f.Name)
		// Asking for an encoding by hand stops net/http from decoding the reply.
		case headers.IsFraming(f.Name), f.Name == "Accept-Encoding" && f.Value != "identity":
			return fmt.Errorf("WithHeader cannot set %s: leave it to net/http", f.Name)
		case !headers.IsValue(f.Value):
			return fmt.Errorf("the value of header %s has a control character, such as a line end: remove it", f.Name)
		}
	}
	return nil
}

// startingReceipt returns what the options say of a write's key and earlier
// sends. Even with an error, it keeps any sign that the write was sent before.
func (c *callConfig) startingReceipt(keyScope string) (Receipt, error) {
	r, err := Receipt{Key: cmp.Or(c.givenKey, c.receipt.Key), KeyScope: cmp.Or(keyScope, c.receipt.KeyScope)}, error(nil)
	switch {
	case !c.receipt.FirstSent.IsZero():
		r = c.receipt
	case c.resend != nil && c.resend.IsZero():
		// With no time to go by, the key must count as too old.
		r.FirstSent, err = time.Unix(0, 0).UTC(), errors.New("WithResend got the zero time: pass the time of the first send")
	case c.resend != nil:
		r.FirstSent = *c.resend
	}
	if !c.receipt.isZero() && (c.givenKey != "" || c.resend != nil) {
		err = errors.New("WithReceipt already gives the key and the time of the first send: leave out WithIdempotencyKey and WithResend")
	}
	return r, err
}
