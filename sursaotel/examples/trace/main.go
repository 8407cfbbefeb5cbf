// Command trace creates a card at the fake server, which loses the first reply,
// and prints the span of that call.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursaotel"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fake := sursatest.New()
	fake.Inject(sursatest.Fault{AfterApply: true})
	server := httptest.NewServer(fake)
	defer server.Close()
	exporter := tracetest.NewInMemoryExporter()
	tracerProvider, meterProvider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)), sdkmetric.NewMeterProvider()

	opts := sursaotel.Options(tracerProvider, meterProvider)
	client, err := sursa.NewClient(append(opts, sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))...)
	if err != nil {
		return err
	}
	if _, err := client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "Refunds"}); err != nil {
		return err
	}
	for _, span := range exporter.GetSpans() {
		fmt.Printf("%s: one span, %d attempts. Cards: %d.\n", span.Name, len(span.Events), len(fake.Cards()))
	}
	return nil
}
