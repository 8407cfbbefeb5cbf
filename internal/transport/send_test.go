package transport_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/internal/pipenet"
	"github.com/sursa-go/sursa/internal/transport"
)

var errSlow = errors.New("slow")

func start(t *testing.T, method string) *transport.Send {
	req, err := http.NewRequestWithContext(t.Context(), method, "http://api.test/", http.NoBody)
	if err != nil {
		t.Fatal(err)
	}
	send := transport.Start(req, transport.Once, time.Minute, errSlow)
	t.Cleanup(send.Close)
	return send
}

func failureOf(send *transport.Send, via http.RoundTripper) error {
	resp, err := send.Do(&http.Client{Transport: via})
	if err == nil {
		return resp.Body.Close()
	}
	return err
}

func TestTimeoutCountsFromItsLastRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := pipenet.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		defer server.Close()
		send, began := start(t, "GET"), time.Now()
		time.AfterFunc(time.Second, send.RestartTimer)
		err := failureOf(send, &http.Transport{DialContext: server.Dial})
		if took := time.Since(began); !errors.Is(err, errSlow) || !send.TimedOut() || send.Unprocessed(err) || took != 61*time.Second {
			t.Errorf("error %v after %v, timed out %t, unprocessed %t", err, took, send.TimedOut(), send.Unprocessed(err))
		}
	})
}

func TestRefusedConnectionProvesThatNothingWasSent(t *testing.T) {
	send := start(t, "POST")
	err := failureOf(send, &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }})
	if !errors.Is(err, syscall.ECONNREFUSED) || !send.Unprocessed(err) {
		t.Errorf("error %v, unprocessed %t", err, send.Unprocessed(err))
	}
}
