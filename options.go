package sursa

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/wire"
)

// A ClientOption configures [NewClient], [Client.With] or [NewTransport].
type ClientOption interface{ applyToClient(*clientConfig) error }

// A CallOption configures one call.
type CallOption interface{ applyToCall(*callConfig) error }

// An Option configures every call of a client, or one call.
type Option interface {
	ClientOption
	CallOption
}

// WithAPIKey sets the API key, in place of $SURSA_API_KEY. White space around
// it is trimmed. An empty key is an error and does not fall back on the
// environment, which may hold another account's.
func WithAPIKey(key string) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.apiKey = key
		return unless(key != "", "no API key: WithAPIKey got an empty one; pass the key, or leave the option out to use the environment's")
	})
}

// WithBaseURL sets the address, in place of $SURSA_BASE_URL. It may end in
// "/v1" or "/", and may not have a user, a query or a fragment.
func WithBaseURL(address string) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.baseURL = address
		return unless(address != "", "the base URL is empty: pass an address to WithBaseURL, or leave the option out")
	})
}

// WithHTTPClient sends through the client's Transport and Jar, and never
// modifies it. Its Timeout bounds each attempt, except of a stream. Its
// CheckRedirect is not used, since redirects are never followed.
func WithHTTPClient(client *http.Client) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.httpClient = client
		return unless(client != nil, "the HTTP client is nil: pass one to WithHTTPClient, or leave the option out")
	})
}

// WithLogger logs each attempt, at Warn if it will be retried and otherwise at
// Debug. A call that ends with an unknown outcome, or gives up retrying, gets one
// more record at Warn. Changes in pacing are logged too. Records hold no header
// and no body. By default nothing is logged.
func WithLogger(logger *slog.Logger) ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.logger = logger
		return unless(logger != nil, "the logger is nil: pass one to WithLogger, or leave the option out")
	})
}

// WithProtocol makes a client of another API than Sursa's, to be called with
// [Client.Do]. The client then reads none of Sursa's environment variables. A
// client has one protocol, so a second is an error.
func WithProtocol(protocol Protocol) ClientOption {
	return clientOption(func(c *clientConfig) error {
		if c.protocol != nil {
			return errors.New("the protocol is already set: leave WithProtocol out")
		}
		c.protocol = &protocol
		return nil
	})
}

// WithoutPacing makes each call mind only its own replies. By default a client's
// calls learn from each other: they slow down together to the rate that a limit
// allows, pause together for a long Retry-After, and skip most retries while the
// server is down.
func WithoutPacing() ClientOption {
	return clientOption(func(c *clientConfig) error {
		c.withoutPacing = true
		return nil
	})
}

// WithRetryPolicy changes the fields of the retry policy that are not zero.
func WithRetryPolicy(policy RetryPolicy) Option {
	return option(func(s *settings) error { return s.policy.override(policy) })
}

// WithAttemptTimeout bounds each attempt, from the dial to the last byte of the
// reply. The default is 30 s. On a stream it is the longest time with no byte.
// While an [Upload] is being sent, it is the longest time with no progress. To
// bound a whole call, use [WithCallTimeout].
func WithAttemptTimeout(timeout time.Duration) Option {
	return option(func(s *settings) error {
		s.attemptTimeout = timeout
		return unless(timeout > 0, "the attempt timeout is not positive: pass WithAttemptTimeout a duration above zero")
	})
}

// WithCallTimeout bounds a whole call, with its waits, exactly as a deadline on
// its context would. By default there is none. Each page of a list is a call.
func WithCallTimeout(timeout time.Duration) Option {
	return option(func(s *settings) error {
		s.callTimeout = timeout
		return unless(timeout > 0, "the call timeout is not positive: pass WithCallTimeout a duration above zero")
	})
}

// WithHeader sets a request header, over any earlier value. It refuses those
// that carry the API key and the idempotency key, and those that net/http owns.
func WithHeader(name, value string) Option {
	return option(func(s *settings) error {
		s.headers = append(slices.Clip(s.headers), wire.Field{Name: http.CanonicalHeaderKey(name), Value: value})
		return nil
	})
}

// WithAttemptHook calls hook after each attempt, on the caller's goroutine.
// Hooks add up, and the client's run before the call's.
func WithAttemptHook(hook func(context.Context, Attempt)) Option {
	return option(func(s *settings) error {
		if hook == nil {
			return errors.New("the attempt hook is nil: pass a function to WithAttemptHook, or leave the option out")
		}
		s.attemptHooks = append(slices.Clip(s.attemptHooks), hook)
		return nil
	})
}

// WithCallHook calls hook before each call. The call runs under the context
// that the hook returns, and ends by calling the function that it returns with
// a Response that is never nil. Hooks nest, with the first given outermost.
func WithCallHook(hook func(context.Context, Call) (context.Context, func(*Response, error))) Option {
	return option(func(s *settings) error {
		if hook == nil {
			return errors.New("the call hook is nil: pass a function to WithCallHook, or leave the option out")
		}
		s.callHooks = append(slices.Clip(s.callHooks), hook)
		return nil
	})
}

// WithIdempotencyKey sends the call under key instead of a random one. A key is
// 1 to 255 printable ASCII characters with no space at either end. On a method
// that takes no key, it is checked and not sent.
func WithIdempotencyKey(key string) CallOption {
	return callOption(func(c *callConfig) error {
		if err := checkKey(key); err != nil {
			return err
		}
		c.givenKey = key
		return nil
	})
}

// WithReceipt sends a failed call again safely. Pass the [CallError.Receipt] of
// that call, and the same request. It works for every method, with or without
// a key, and the zero Receipt changes nothing.
//
// If the earlier call may have been applied, a failure of this one never says
// [OutcomeNotApplied]. The write is then not sent if that could repeat it: see
// [ErrKeyExpired] and [ErrKeyScopeChanged]. A POST or PATCH with no key is never
// sent again either, and fails with [ErrInvalidArgument].
//
// It cannot be combined with [WithIdempotencyKey] or [WithResend]. A read ignores it.
func WithReceipt(receipt Receipt) CallOption {
	return callOption(func(c *callConfig) error {
		if receipt.isZero() {
			return nil
		}
		if !c.receipt.FirstSent.IsZero() && c.receipt != receipt {
			return errors.New("the call has two different receipts: pass only the latest")
		}
		c.receipt = receipt
		return nil
	})
}

// WithResend says that an earlier call may have sent this write at firstSent. If
// the route takes a key, pass that call's key with [WithIdempotencyKey].
//
// It acts like [WithReceipt], but cannot notice that the API key has changed,
// after which the write would be made twice. Use it only when you have no
// receipt, such as for a derived key after a crash.
func WithResend(firstSent time.Time) CallOption {
	return callOption(func(c *callConfig) error {
		c.resend = &firstSent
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

// WithExtraFields merges fields into the top level of the JSON body, over its
// own fields. It cannot replace a chat's request_id.
func WithExtraFields(fields map[string]any) CallOption {
	return callOption(func(c *callConfig) error {
		c.addFields(fields)
		return nil
	})
}

// WithReadOnly tells [Client.Do] that a POST only reads, as a report does. It
// then has no key, is retried freely, and is never applied. On a typed write,
// on PUT, PATCH or DELETE, or beside a key, it is [ErrInvalidArgument].
func WithReadOnly() CallOption {
	return callOption(func(c *callConfig) error {
		c.readOnly = true
		return nil
	})
}
