//go:build unix

package interop_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/protocols"
)

// application is one way to use a server's own client.
type application struct {
	// connect gives the HTTP client for the API at url.
	connect func(t *testing.T, url string) *http.Client
	// write makes one write, and says what the application then believes.
	write func(ctx context.Context, send func(context.Context) error) sursa.Outcome
}

// onNetHTTP is the control.
func onNetHTTP() application {
	return application{
		connect: func(t *testing.T, _ string) *http.Client {
			client := &http.Client{Transport: new(http.Transport)}
			t.Cleanup(client.CloseIdleConnections)
			return client
		},
		write: func(ctx context.Context, send func(context.Context) error) sursa.Outcome { return believed(send(ctx)) },
	}
}

// onNoKeys has a Transport with every default, and changes nothing else.
func onNoKeys() application {
	return application{
		connect: func(t *testing.T, url string) *http.Client {
			transport, err := sursa.NewTransport(protocols.NoKeys(url))
			noError(t, err)
			t.Cleanup(transport.CloseIdleConnections)
			return &http.Client{Transport: transport}
		},
		write: func(ctx context.Context, send func(context.Context) error) sursa.Outcome {
			return sursa.OutcomeOf(send(ctx))
		},
	}
}

func inTrack() application {
	app := onNoKeys()
	app.write = func(ctx context.Context, send func(context.Context) error) sursa.Outcome { return tracked(ctx, send) }
	return app
}

// besideControl runs a row on plain net/http, on a Transport, and inside Track too.
func besideControl(t *testing.T, want, wantControl tally, row func(application) tally) {
	t.Helper()
	control := row(onNetHTTP())
	expect.Equal(t, "on plain net/http", control, wantControl)
	for name, app := range map[string]application{"on a Transport": onNoKeys(), "inside Track": inTrack()} {
		ours := row(app)
		t.Logf("%s %+v, and on plain net/http %+v", name, ours, control)
		if ours.worseThan(control) {
			t.Errorf("%s the SDK is worse than its control", name)
		}
		expect.Equal(t, name, ours, want)
	}
}

// worseThan reports more duplicates, more false outcomes, fewer true ones, or fewer writes made.
func (a tally) worseThan(b tally) bool {
	return a.duplicates > b.duplicates || a.wrong > b.wrong || a.wrong+a.unknown > b.wrong+b.unknown || a.stored-a.duplicates < b.stored-b.duplicates
}

// everyOtherReplyLost loses the reply to the first request of each even write.
func everyOtherReplyLost(write, n int) fault {
	if write%2 == 0 {
		return firstReplyLost(write, n)
	}
	return none
}
