// Package sursa is an independent client for the Sursa API, and for other
// APIs that take an idempotency key in a header: see [Transport] and [Protocol].
//
// Its retries never repeat a write that the server saved under its key. When a
// call fails, the [*CallError] says whether the write happened, did not happen
// or may have happened, and carries a [Receipt] that makes sending it again safe.
//
// # Keys
//
// A call encodes its body once and fixes its key once, before the first
// attempt. A POST or PATCH that writes always has a key: a random one, or the
// one given by [WithIdempotencyKey]. [DeriveIdempotencyKey] makes one that a
// restarted process can make again.
//
// # Retry rules
//
// A call makes up to five attempts; see [RetryPolicy].
//
//   - A network error, an attempt timeout, a reply that is cut or stalls, a 2xx
//     that is an HTML page or is not the JSON that was wanted, and a gateway's
//     408, 421 or 425 are retried with backoff: 1 s, doubling up to 60 s,
//     jittered by ±20 %.
//   - A 429 or a 5xx is retried after its Retry-After, never sooner and up to
//     20 % later. If that is absent, zero, past or unreadable, backoff applies.
//   - A 409 "in progress" is waited on under the same key. That spends
//     MaxInProgressWait, and no attempts.
//   - The API's 404 to a DELETE with no key, after a send that may have worked,
//     is success.
//   - Any other 4xx, a replayed 5xx, a certificate error and a reply over 32 MiB
//     fail the call.
//   - A 3xx fails the call. Redirects are never followed.
//   - If a wait would pass the context's deadline, or Retry-After passes
//     MaxRetryAfter, the call fails at once with the server's error.
//
// The calls of one client also slow down together under a rate limit, and skip
// most retries while the server is down: see [WithoutPacing].
//
// # Limits of the promise
//
// A key protects for its lifetime, which is 24 hours at Sursa, under one API
// key, on endpoints that save their replies. A 5xx releases the key, so a server
// that commits a write and then answers 500 runs the retry again; an ExternalID
// guards against that. To sync records use [CardService.UpsertByExternalID],
// since a derived key that is sent again a day later creates a second card.
//
// # Assumed routes
//
// Sursa's API reference was not available when this package was written, and
// the package has not been run against the live service. Each method says what
// it assumes. [WithExtraFields], [WithResponseInto] and [Client.Do] work round
// a wrong assumption.
package sursa
