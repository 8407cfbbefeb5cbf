package sursasql_test

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/internal/testdb"
	"github.com/sursa-go/sursa/sursatest"
)

func TestA401ThatComesAsThePauseEndsLeavesTheProbeAClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sursatest.NewServer(t)
		server.Inject(sursatest.Fault{Status: 401, Hold: 10 * time.Millisecond})
		server.Inject(sursatest.Fault{Hold: 1120 * time.Millisecond, Status: 400})
		server.Inject(sursatest.Fault{Status: 401, Hold: 1160 * time.Millisecond})
		// The log of the refusal keeps the worker busy, so the probe's client and the late 401 reach it together.
		slowLog := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == "refused" && a.Value.Bool() {
				time.Sleep(100 * time.Millisecond)
			}
			return a
		}}))
		var asked atomic.Bool
		mirror, err := sursasql.NewMirror(t.Context(), testdb.Open(t, testdb.SQLite(t)), sursasql.MirrorConfig{
			ClientFor: func(context.Context, string) (*sursa.Client, error) {
				if asked.Swap(true) {
					time.Sleep(50 * time.Millisecond)
				}
				return server.Client(), nil
			},
			Logger: slowLog,
		})
		expect.NoError(t, err)
		for _, id := range []string{"a", "b", "c"} {
			expect.NoError(t, mirror.Put(t.Context(), nil, "acme", id, sursa.UpsertCardRequest{Title: id}))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		expect.NoError(t, mirror.Run(ctx))
		expect.Equal(t, "cards", len(server.Cards()), 2)
	})
}
