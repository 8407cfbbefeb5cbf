package sursa_test

import (
	"context"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/testkit"
)

func TestCreateTextAllocatesLittle(t *testing.T) {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes every sync.Pool drop items at random")
	}
	via, req := testkit.EchoCard(strings.Repeat("x", 200))
	client := testkit.NewClient(t, via)
	allocs := testing.AllocsPerRun(200, func() { expect.NoError(t, testkit.ErrOf(client.Cards.CreateText(context.Background(), req))) })
	if allocs > 48 {
		t.Errorf("%v allocations, want at most 48", allocs)
	}
}

func BenchmarkCreateText(b *testing.B) { benchmarkCreate(b, strings.Repeat("x", 200)) }

func BenchmarkCreateJapaneseText(b *testing.B) {
	const line = "返品された商品の到着後、14日以内に元のカードへ返金します（送料を除く）。"
	benchmarkCreate(b, strings.Repeat(line, 64<<10/len(line)))
}

func benchmarkCreate(b *testing.B, text string) {
	via, req := testkit.EchoCard(text)
	run := func(name string, create func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := create(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	client := testkit.NewClient(b, via)
	transport, err := sursa.NewTransport(sursa.DefaultProtocol(), sursa.WithBaseURL(testkit.BaseURL), sursa.WithHTTPClient(&http.Client{Transport: via}))
	expect.NoError(b, err)
	plain, above := &http.Client{Transport: via}, &http.Client{Transport: transport}

	run("sursa", func() error { return testkit.ErrOf(client.Cards.CreateText(context.Background(), req)) })
	run("net-http", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		return testkit.CreateByHand(ctx, plain, req)
	})
	run("transport", func() error { return testkit.CreateByHand(context.Background(), above, req) })
	run("track", func() error {
		return sursa.Track(context.Background(), func(ctx context.Context) error { return testkit.CreateByHand(ctx, above, req) })
	})
}
