package main

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
)

type lines chan string

func (l lines) Write(p []byte) (int, error) { l <- string(p); return len(p), nil }

func TestServesAtThePrintedAddress(t *testing.T) {
	for rate, succeeds := range map[string]bool{"0": true, "1": false} {
		ctx, stop := context.WithCancel(t.Context())
		printed, ended := make(lines, 1), make(chan error, 1)
		go func() { ended <- run(ctx, []string{"-addr", "127.0.0.1:0", "-fault-rate", rate}, printed) }()

		address := regexp.MustCompile(`SURSA_BASE_URL=(\S+)`).FindStringSubmatch(<-printed)[1]
		client, err := sursa.NewClient(sursa.WithAPIKey("k"), sursa.WithBaseURL(address), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
		if err != nil {
			t.Fatal(err)
		}
		if _, err = client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "A"}); (err == nil) != succeeds {
			t.Errorf("at a fault rate of %s the error is %v", rate, err)
		}
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestBadFlagNamesItself(t *testing.T) {
	for args, want := range map[string]string{
		"-fault-rate 20":  "-fault-rate",
		"-fault-rate NaN": "-fault-rate",
		"-addr 8787":      "loopback",
		"stray":           "stray",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v", args, err)
		}
	}
}
