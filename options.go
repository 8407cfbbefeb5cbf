package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/credential"
	"github.com/sursa-go/sursa/internal/headers"
	"github.com/sursa-go/sursa/internal/journal"
)

// A ClientOption configures [NewClient], [Client.With] or [NewTransport].
type ClientOption interface{ applyToClient(*clientConfig) error }

// A CallOption configures one call.
type CallOption interface{ applyToCall(*callConfig) error }

// An Option can be given to a client, where it applies to every call, or to one
// call.
type Option interface {
	ClientOption
	CallOption
}

// WithAPIKey sets the API key, instead of reading it from $SURSA_API_KEY. White
// space around the key is trimmed. An empty key is an error. It does not fall
// back on the environment, which may hold the key of another account.
func WithAPIKey(key string) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.apiKey = key
		return unless(key != "", "no API key: WithAPIKey got an empty one; pass the key, or leave the option out to use the environment's")
	})
}

// WithBaseURL sets the API's address, instead of reading it from
// $SURSA_BASE_URL. The address may end in "/v1" or "/". It may not have a user
// name, a query or a fragment.
func WithBaseURL(address string) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.baseURL = address
		return unless(address != "", "the base URL is empty: pass an address to WithBaseURL, or leave the option out")
	})
}

// WithHTTPClient sends requests through the Transport and Jar of your HTTP
// client, which is never modified. If it has no Transport, http.DefaultTransport
// is used. Its Timeout limits each attempt, except for a chat stream. Its
// CheckRedirect is not used, because the SDK never follows a redirect.
//
// If your tls.Config verifies certificates itself, have it return a
// *tls.CertificateVerificationError or one of x509's errors, or the call is retried.
func WithHTTPClient(client *http.Client) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.httpClient = client
		return unless(client != nil, "the HTTP client is nil: pass one to WithHTTPClient, or leave the option out")
	})
}

// WithLogger sets a logger. By default nothing is logged.
//
// An attempt is logged at Warn if it will be retried, and otherwise at Debug. A
// call that ends with an unknown outcome, or gives up retrying, gets one more
// record at Warn. Changes in pacing are logged too. No record contains a header
// or a body.
func WithLogger(logger *slog.Logger) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.logger = logger
		return unless(logger != nil, "the logger is nil: pass one to WithLogger, or leave the option out")
	})
}

// WithProtocol makes a client for an API other than Sursa's, which you call
// with [Client.Do]. The client then reads only the environment variables that
// the protocol names. Giving a client a second protocol is an error.
func WithProtocol(protocol Protocol) ClientOption {
	return clientOption(func(c *clientConfig) error {
		if c.protocol != nil {
			return errors.New("the protocol is already set: leave WithProtocol out")
		}
		c.protocol = &protocol
		return nil
	})
}

// WithoutPacing switches pacing off, so that each call reacts only to its own
// replies.
//
// By default, the calls of a client learn from each other. They slow down
// together to the rate that a limit allows, pause together for a long
// Retry-After, and skip most retries while the server is down. A call that a
// limit refuses goes on past five attempts while that lets other calls through.
// A retry that is due just after an outage ends may still be skipped.
func WithoutPacing() ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.withoutPacing = true
		return nil
	})
}

// WithRetryPolicy changes the retry settings. It changes only those that are
// not zero in policy.
func WithRetryPolicy(policy RetryPolicy) Option {
	return option(func(s *settings) error {
		s.attemptsGiven = s.attemptsGiven || policy.MaxAttempts > 0
		return s.policy.override(policy)
	})
}

// WithAttemptTimeout limits each attempt, from connecting to the last byte of
// the reply. To limit a whole call, use [WithCallTimeout]. The default is 30 s.
// Under a [Transport] it is 10 minutes, except for a write that has a key.
//
// For a chat stream, it is the longest time to wait for the next byte. While an
// [Upload] is being sent, it is the longest time with no progress.
func WithAttemptTimeout(timeout time.Duration) Option {
	return option(func(s *settings) error {
		s.attemptTimeout = timeout
		return unless(timeout > 0, "the attempt timeout is not positive: pass WithAttemptTimeout a duration above zero")
	})
}

// WithCallTimeout limits a whole call, including its waits, just as a deadline
// on its context would. By default there is no limit. Each page of a list is a
// separate call.
func WithCallTimeout(timeout time.Duration) Option {
	return option(func(s *settings) error {
		s.callTimeout = timeout
		return unless(timeout > 0, "the call timeout is not positive: pass WithCallTimeout a duration above zero")
	})
}

// WithHeader sets a request header, and replaces any earlier value. It is an
// error to set a header that carries the API key or the idempotency key, or one
// that net/http manages, such as Content-Length.
func WithHeader(name, value string) Option {
	return option(func(s *settings) error {
		s.headers = append(slices.Clip(s.headers), headers.Field{Name: http.CanonicalHeaderKey(name), Value: value})
		return nil
	})
}

// WithAttemptHook calls hook after each attempt, on the goroutine that made the
// call. You can give several hooks. Those of the client run before those of the
// call.
func WithAttemptHook(hook func(context.Context, Attempt)) Option {
	return option(func(s *settings) error {
		if hook == nil {
			return errors.New("the attempt hook is nil: pass a function to WithAttemptHook, or leave the option out")
		}
		s.attemptHooks = append(slices.Clip(s.attemptHooks), hook)
		return nil
	})
}

// WithCallHook calls hook before each call. The hook returns a context, under
// which the call runs, and a function, which is called when the call ends. That
// function gets a Response that is never nil, and the call's error.
//
// You can give several hooks. The first to be given starts first and ends last.
func WithCallHook(hook func(context.Context, Call) (context.Context, func(*Response, error))) Option {
	return option(func(s *settings) error {
		if hook == nil {
			return errors.New("the call hook is nil: pass a function to WithCallHook, or leave the option out")
		}
		s.callHooks = append(slices.Clip(s.callHooks), hook)
		return nil
	})
}

// WithIdempotencyKey sends the call with your key instead of a random one. A
// key has 1 to 255 printable ASCII characters, with no space at either end.
//
// An earlier process may have made the write under that key. So a failed call is
// "not applied" only if a bad argument or the API's own refusal shows that. To say
// that a key is new, pass WithReceipt(Receipt{Key: key}) instead.
//
// A write that takes no key is refused with [ErrInvalidArgument], unless the protocol
// says that it is Repeatable. The key is then checked but not sent, as for a read.
func WithIdempotencyKey(key string) CallOption {
	return callOption(func(c *callConfig) error {
		if err := checkKey(key); err != nil {
			return err
		}
		c.given.key = key
		return nil
	})
}

// WithReceipt sends a failed call again safely. Pass the [CallError.Receipt] of
// that call. It works for every method, with or without an idempotency key. The
// zero Receipt changes nothing, so the same code can make the first call.
//
// If the earlier call may have been applied, this one must be the same request, and never
// reports "not applied". It sends nothing if that could repeat the write. The error is then
// [ErrRequestChanged], [ErrKeyExpired] or [ErrKeyScopeChanged], or [ErrInvalidArgument]
// for a write that has no key and is not Repeatable.
//
// If the earlier call was not applied, you may correct the request. The call takes a new key
// if the request has changed, or if the server replays its refusal under the old one.
//
// It cannot be combined with [WithIdempotencyKey]. A call that only reads ignores it.
func WithReceipt(receipt Receipt) CallOption {
	return callOption(func(c *callConfig) error {
		if receipt.isZero() {
			return nil
		}
		if !c.given.receipt.FirstSent.IsZero() && c.given.receipt != receipt {
			return errors.New("the call has two different receipts: pass only the latest")
		}
		c.given.receipt = receipt
		return nil
	})
}

// WithResponseInto fills in resp when the call ends, whether or not it failed.
func WithResponseInto(resp *Response) CallOption {
	return callOption(func(c *callConfig) error {
		c.responseInto = resp
		return unless(resp != nil, "the Response is nil: pass WithResponseInto the address of one")
	})
}

// WithOperation names a call of [Client.Do], or a write under [Track], in errors,
// logs, spans and metrics. Use a constant such as "Orders.Create", with no ID in
// it. A typed method keeps its own name.
func WithOperation(name string) CallOption {
	return callOption(func(c *callConfig) error {
		if strings.TrimSpace(name) == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return errors.New(`the operation's name is empty or is not plain text: pass WithOperation one such as "Orders.Create"`)
		}
		c.operation = name
		return nil
	})
}

// WithExtraFields adds fields to the top level of the JSON body. They replace
// any fields of the same names, except for a chat's request_id.
func WithExtraFields(fields map[string]any) CallOption {
	return callOption(func(c *callConfig) error {
		c.addFields(fields)
		return nil
	})
}

// WithReadOnly tells [Client.Do] or [Track] that a POST only reads, as a
// request for a report does. The call then has no idempotency key and is always
// safe to retry.
//
// The call fails with [ErrInvalidArgument] if it is a typed method that writes,
// if it is a PUT, PATCH or DELETE, or if it is also given a key. The option
// can be compared with ==, so that a typed method of your own can refuse it too.
func WithReadOnly() CallOption { return readOnlyOption{} }

type readOnlyOption struct{}

func (readOnlyOption) applyToCall(c *callConfig) error {
	c.readOnly = true
	return nil
}

var (
	errNotReadOnly = errors.New("WithReadOnly is only for a POST that is made with Do or under Track, and this call writes: leave the option out")
	errReadOnlyKey = errors.New("a call made WithReadOnly has no key: leave out either it or WithIdempotencyKey")
)

// WithReceiptHook lets a write survive a crash where you have no [Journal]. It calls save before the first
// send of a write that is not yet in doubt, and again if the receipt gets a new key. The
// receipt is the one that a crash would leave, so it has a FirstSent. Store it,
// and after a restart pass it to [WithReceipt] in place of any key.
//
// If save fails, nothing is sent, and the call's error wraps save's. If the call
// ends as not applied, replace the stored receipt with the error's, or the write
// stays in doubt. You can give several hooks, which run in order.
func WithReceiptHook(save func(context.Context, Receipt) error) CallOption {
	return callOption(func(c *callConfig) error {
		if save == nil {
			return errors.New("the receipt hook is nil: pass a function to WithReceiptHook, or leave the option out")
		}
		c.given.hooks = append(c.given.hooks, save)
		return nil
	})
}

// WithSendHook calls check just before each attempt is sent, after any wait. Use it to stop a call
// that may no longer send, as when your process has lost a lock. If check fails, the call ends
// with an error that wraps check's, and is retryable if a resend would be safe.
func WithSendHook(check func(context.Context) error) CallOption {
	return callOption(func(c *callConfig) error {
		if check == nil {
			return errors.New("the send hook is nil: pass a function to WithSendHook, or leave the option out")
		}
		c.sendHooks = append(c.sendHooks, check)
		return nil
	})
}

// WithCheck runs check after a 2xx has been decoded into the out of [Client.Do]. If it returns
// an error, the reply lacks the value that the call needs, as when a typed method finds
// no "id". The call's error then wraps check's and [ErrUnexpectedResponse].
//
// A 200 that lacks the [Protocol.Mark] counts as the API's if check passes.
// With a check, a call that has an out needs a reply with a body. A call that has
// none fails if the body of the 2xx holds one of the API's error codes.
func WithCheck(check func() error) CallOption {
	return callOption(func(c *callConfig) error {
		if first := c.check; first != nil && check != nil {
			c.check = func() error { return cmp.Or(first(), check()) }
		} else {
			c.check = check
		}
		return unless(check != nil, "the check is nil: pass a function to WithCheck, or leave the option out")
	})
}

// WithArgumentError refuses the call unsent if err is not nil. It is for a typed method that you
// build on [Client.Do], when it finds a bad argument. The call still runs its hooks and keeps its
// receipt, and its error wraps err and [ErrInvalidArgument].
func WithArgumentError(err error) CallOption {
	return callOption(func(*callConfig) error { return err })
}

// settings are what a call inherits from its client. Options clip a slice
// before they append to it, since the client's other calls share it.
type settings struct {
	policy         RetryPolicy
	attemptsGiven  bool          // policy.MaxAttempts is the caller's own, and so is exact
	attemptTimeout time.Duration // zero for the default, which depends on the request
	callTimeout    time.Duration // zero if there is none
	headers        []headers.Field
	attemptHooks   []func(context.Context, Attempt)
	callHooks      []callHook
}

func defaultSettings() settings {
	return settings{policy: defaultPolicy()}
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
	sendHooks    []func(context.Context) error
	operation    string
	given        givenRecord
	responseInto *Response
	extraFields  map[string]any
	readOnly     bool
	once         *journal.Name
	check        func() error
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
