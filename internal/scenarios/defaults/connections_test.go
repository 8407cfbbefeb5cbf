package defaults

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pipenet"
	kit "github.com/sursa-go/sursa/internal/testkit"
)

// poolTo returns a pool whose nth connection leads to the nth handler, and any later one to the last.
func poolTo(t *testing.T, handlers ...http.HandlerFunc) *http.Transport {
	var servers []*pipenet.Server
	for _, handler := range handlers {
		servers = append(servers, pipenet.Serve(handler))
		t.Cleanup(servers[len(servers)-1].Close)
	}
	var dials atomic.Int32
	pool := sursa.NewPooledTransport()
	pool.Proxy = nil
	pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return servers[min(int(dials.Add(1)), len(servers))-1].Dial(ctx, network, address)
	}
	t.Cleanup(pool.CloseIdleConnections)
	return pool
}

func TestConnectionToTheWrongServerIsLeft(t *testing.T) {
	for status, c := range map[int]struct{ from, to time.Duration }{421: {0, 2 * time.Second}, 503: {30 * time.Second, 45 * time.Second}} {
		for version, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
			bothWays(t, fmt.Sprint(status, " over ", version), func(t *testing.T, send way) {
				wrong, right := &kit.InTurn{Steps: steps(kit.Reply(status, "no"))}, &kit.InTurn{Steps: steps(kit.Created)}
				pool, start := poolTo(t, wrong.ServeHTTP, right.ServeHTTP), time.Now()
				pool.Protocols = new(http.Protocols)
				pool.Protocols.SetHTTP1(!http2)
				pool.Protocols.SetUnencryptedHTTP2(http2)
				expect.NoError(t, send(t, sursaRules(), pool, post, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 30, MaxDelay: 4 * time.Second})))
				expect.Equal(t, "writes", right.Requests(), 1)
				expect.Between(t, "wait", time.Since(start), c.from, c.to)
			})
		}
	}
}

func TestProxysRefusalIsFinal(t *testing.T) {
	for status, sends := range map[int]int{403: 1, 407: 1, 503: 5} {
		for name, ownPool := range map[string]bool{"the SDK's pool": true, "another pool": false} {
			bothWays(t, fmt.Sprint(status, " in ", name), func(t *testing.T, send way) {
				proxy := &kit.InTurn{Steps: steps(kit.Reply(status, ""))}
				pool := poolTo(t, proxy.ServeHTTP)
				if !ownPool {
					pool = &http.Transport{DialContext: pool.DialContext}
				}
				pool.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128", User: url.UserPassword("ann", "hunter2")})
				err := send(t, sursaRules(), pool, request{address: "https://api.test"})
				expect.Equal(t, "CONNECTs", proxy.Requests(), sends)
				expect.Equal(t, "outcome", sursa.OutcomeOf(err), notApplied)
				expect.Omits(t, fmt.Sprint(err), "hunter2")
				if sends == 1 {
					expect.Says(t, err, "proxy.test")
				}
			})
		}
	}
}
