// Package sursa is a client for Sursa, a hosted service that stores, searches and
// answers questions from your content. It never repeats a write that the server
// has saved, and a failed call says whether its write happened. This project is
// not made by Sursa.
//
// Start from [NewClient] and [CardService.CreateText]. [Client.Do] calls any route
// that has no typed method.
//
// For Stripe, AWS or any other API, keep the client that you have:
//
//  1. Choose a [Protocol], which describes the API. Package
//     [github.com/sursa-go/sursa/protocols] has Stripe's and a few more. For
//     another API start from its NoKeys.
//  2. Give your client a [net/http.Client] whose Transport comes from [NewTransport].
//  3. Make each write inside [Track], and ask [OutcomeOf] about its error.
//
// # Idempotency keys
//
// An idempotency key is a unique string that is sent with a write. The server
// saves its reply under the key. If the same request arrives again, the server
// replays that reply and does not do the work twice.
//
// A call chooses its key and encodes its body once, before the first attempt.
// The key is random unless you pass [WithIdempotencyKey].
//
// # When a call fails
//
// Every failed call returns a [*CallError], and [OutcomeOf] says what became of
// its write:
//
//   - [OutcomeNotApplied]: the write did not happen.
//   - [OutcomeApplied]: the write happened, but the reply could not be used. Do
//     not send it again.
//   - [OutcomeUnknown]: the write may have happened. Send it again only under
//     a [Journal] or with [WithReceipt], or look it up with [Settle].
//
// To survive a crash of your process, give the write a name with [Journal.Once].
//
// # Retry rules
//
// A call makes up to five attempts, or up to 50 under a rate limit. [RetryPolicy]
// changes that and the waits.
//
//   - A network error, an attempt that times out and a reply that is cut off are
//     retried with backoff. The first wait is 1 s, and it doubles up to 60 s. Each
//     wait varies at random by up to 20 %.
//   - A 2xx that is an HTML page, or is not JSON where JSON is expected, is retried in the
//     same way. So is a write's 200 that has neither the [Protocol.Mark] nor its value, and
//     a 408, 421 or 425 that comes from a gateway.
//   - A 429 or a 5xx is retried after its Retry-After, never sooner and up to 20 %
//     later. If that header is missing, zero, in the past or unreadable, the call
//     uses backoff.
//   - A 409 that says "in progress" makes the call wait and ask again under the same
//     key. That counts against MaxInProgressWait, and not against MaxAttempts.
//   - Any other 4xx, a replayed error, a certificate error, a proxy's refusal, [ErrNotSent] and a reply over 32 MiB fail
//     the call.
//   - A 3xx fails the call. The client never follows a redirect.
//   - The call fails at once, with the server's error, if the next wait would pass
//     the context's deadline or if Retry-After is longer than MaxRetryAfter.
//
// The calls of one client also slow down together under a rate limit, heed its
// announced reset, and skip most retries while the server is down. Unless you set
// MaxAttempts, a call whose fifth attempt is refused by a rate limit goes on, to at most
// 50, while that limit lets calls through. [WithoutPacing] switches all that off.
//
// A write that may have been applied is in doubt. It is sent again only under a
// live key, which is one that the server still remembers, or if
// [Protocol.Repeatable] says that a repeat does no harm.
//
// # Limits
//
// The SDK relies on the API to do what its protocol states. The cases in which a write
// can still be repeated or misreported are listed in docs/errors.md, under "What no client can promise".
//
// # Routes that Sursa's documentation does not confirm
//
// Only Sursa's pages on errors and idempotency were available to this project, and
// the package has not been run against the live service. A comment says "assumed"
// of whatever those pages do not confirm. If a guess is wrong, you can work around it with
// [WithExtraFields], [WithResponseInto] or [Client.Do].
package sursa
