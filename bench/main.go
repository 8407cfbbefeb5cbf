// Command bench compares this SDK with its peers, in memory and on loopback, and
// prints Markdown tables. Its arguments choose among overhead, concurrency, bulk,
// burst, overload, outage, faults, size, journal and mirror. With none it runs them all.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/bench/peer"
	"github.com/sursa-go/sursa/bench/peer/failsafe"
	"github.com/sursa-go/sursa/bench/peer/nethttp"
	"github.com/sursa-go/sursa/bench/peer/openai"
	"github.com/sursa-go/sursa/bench/peer/ours"
	"github.com/sursa-go/sursa/bench/peer/resty"
	"github.com/sursa-go/sursa/bench/peer/retryable"
	"github.com/sursa-go/sursa/bench/peer/stripe"
	"github.com/sursa-go/sursa/bench/peer/transport"
)

type contender struct {
	name string
	new  func(peer.Config) peer.Create
	pkg  string // empty for a variant, which has no size of its own
}

// contenders starts with the baseline of every ratio.
func contenders() []contender {
	return []contender{
		{"net/http", nethttp.New, "nethttp"},
		{"net/http, tuned", nethttp.NewTuned, ""},
		{"go-retryablehttp", retryable.New, "retryable"},
		{"go-retryablehttp, tuned", retryable.NewTuned, ""},
		{"resty", resty.New, "resty"},
		{"resty, tuned", resty.NewTuned, ""},
		{"failsafe-go", failsafe.New, "failsafe"},
		{"failsafe-go, tuned", failsafe.NewTuned, ""},
		{"stripe-go", stripe.New, "stripe"},
		{"stripe-go, tuned", stripe.NewTuned, ""},
		{"openai-go", openai.New, "openai"},
		{"openai-go, tuned", openai.NewTuned, ""},
		{"this SDK", ours.New, "ours"},
		{"this SDK's Transport", transport.New, "transport"},
		{"this SDK's Transport, with `Track`", transport.NewTracked, ""},
	}
}

// table is rows of cells, of which the first is the heading.
type table [][]string

type section struct {
	name string
	run  func(context.Context) (table, error)
}

func main() {
	sections := []section{
		{"overhead", overhead}, {"concurrency", concurrency}, {"bulk", bulk().compare}, {"burst", burst().compare},
		{"overload", overload().compare}, {"outage", outage().compare}, {"faults", faults}, {"size", size}, {"journal", journal},
		{"mirror", mirror},
	}
	for _, name := range os.Args[1:] {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			log.Fatalf("there is no section %q: see go doc", name) //nolint:gosec // %q escapes it
		}
	}
	fmt.Printf("%s on %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range sections {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], s.name) {
			continue
		}
		rows, err := s.run(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("\n## %s\n\n", s.name)
		for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
			fmt.Printf("| %s |\n", strings.Join(row, " | "))
		}
	}
}

const cardID = "card_1"

// Sursa puts this header on every reply. The pages and redirects among the faults are a gateway's, so they lack it.
const (
	mark      = "X-Request-Id"
	requestID = "req_1"
)

func cardJSON(text string) []byte {
	return fmt.Appendf(nil, `{"id":%q,"title":"Refunds","body_markdown":%q,"status":"ready",`+
		`"created_at":"2026-10-24T08:30:00Z","updated_at":"2026-10-24T08:30:00Z"}`, cardID, text)
}

// markdown returns n bytes of text, with a line end now and then.
func markdown(n int) string {
	const line = "Refunds reach the *original* card within 14 days of our receiving the parcel.\n"
	return strings.Repeat(line, n/len(line)+1)[:n]
}

// japanese returns about n bytes of text, nearly all of it in characters of three bytes.
func japanese(n int) string {
	const line = "返品された商品の到着後、14日以内に元のカードへ返金します（送料を除く）。\n"
	return strings.Repeat(line, n/len(line))
}
