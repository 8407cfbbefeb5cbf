//go:build unix

package interop_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/interop/internal/servers"
)

type consulServer struct{ servers.Consul }

func (s consulServer) client(t *testing.T, url string, via *http.Client) *consul.Client {
	client, err := consul.NewClient(&consul.Config{Address: url, Token: s.Token, HttpClient: via})
	noError(t, err)
	return client
}

func (s consulServer) direct(t *testing.T) *consul.Client {
	return s.client(t, "http://"+s.Addr, plainClient())
}

func (s consulServer) behind(t *testing.T, plan faultPlan, app application) *consul.Client {
	url := startFaultyProxy(t, s.Addr, plan)
	return s.client(t, url, app.connect(t, url))
}

func (s consulServer) newKey(t *testing.T) string {
	key := rand.Text()
	_, err := s.direct(t).KV().Put(&consul.KVPair{Key: key}, nil)
	noError(t, err)
	return key
}

func read(t *testing.T, client *consul.Client, key string) *consul.KVPair {
	pair, _, err := client.KV().Get(key, nil)
	noError(t, err)
	return pair
}

func under(ctx context.Context) *consul.WriteOptions {
	return new(consul.WriteOptions).WithContext(ctx)
}

func TestConsul(t *testing.T) {
	s := consulServer{servers.StartConsul(t)}
	t.Run("a PUT that creates is not repeated", s.testCreatingPut)
	t.Run("a compare-and-set loop adds each entry once", s.testCompareAndSet)
	t.Run("a refusal inside a 200 is unknown", s.testRefusalInA200)
}

func (s consulServer) testCreatingPut(t *testing.T) {
	const writes = 20
	besideControl(t, tally{stored: writes, unknown: writes / 2}, tally{stored: writes, wrong: writes / 2}, func(app application) tally {
		client, label, told := s.behind(t, everyOtherReplyLost, app), rand.Text(), make([]sursa.Outcome, writes)
		for i := range told {
			told[i] = app.write(t.Context(), func(ctx context.Context) error {
				_, _, err := client.ACL().TokenCreate(&consul.ACLToken{Description: label + ref(i)}, under(ctx))
				return err
			})
		}
		tokens, _, err := s.direct(t).ACL().TokenList(nil)
		noError(t, err)
		var stored []string
		for _, token := range tokens {
			if name, ok := strings.CutPrefix(token.Description, label); ok {
				stored = append(stored, name)
			}
		}
		return tallyOf(told, stored)
	})
}

// A resend after a lost reply would be answered "false", and the loop would add its entry again.
func (s consulServer) testCompareAndSet(t *testing.T) {
	const writes = 20
	besideControl(t, tally{stored: writes, unknown: writes / 2}, tally{stored: writes, wrong: writes / 2}, func(app application) tally {
		client, rival, key := s.behind(t, everyOtherReplyLost, app), s.direct(t), s.newKey(t)
		told, rounds := make([]sursa.Outcome, writes), 0
		for i := range told {
			for round := range 5 {
				rounds++
				pair := read(t, client, key)
				if i%2 == 1 && round == 0 { // a rival comes between the read and the write
					_, err := rival.KV().Put(&consul.KVPair{Key: key, Value: append([]byte("rival "), pair.Value...)}, nil)
					noError(t, err)
				}
				pair.Value = append([]byte(ref(i)+" "), pair.Value...) // the proxy goes by the first ref
				var swapped bool
				told[i] = app.write(t.Context(), func(ctx context.Context) (err error) {
					swapped, _, err = client.KV().CAS(pair, under(ctx))
					return err
				})
				if swapped || told[i] != sursa.OutcomeApplied {
					break
				}
			}
		}
		expect.Equal(t, "rounds", rounds, writes+writes/2)
		return tallyOf(told, strings.Fields(string(read(t, rival, key).Value)))
	})
}

func (s consulServer) testRefusalInA200(t *testing.T) {
	url, key, errStale := "http://"+s.Addr, s.newKey(t), errors.New("the key has changed")
	client := s.client(t, url, onNoKeys().connect(t, url))
	err := sursa.Track(t.Context(), func(ctx context.Context) error {
		swapped, _, err := client.KV().CAS(&consul.KVPair{Key: key, Value: []byte("late"), ModifyIndex: 1}, under(ctx))
		if err == nil && !swapped {
			return errStale
		}
		return err
	})
	expect.Is(t, err, errStale)
	expect.Equal(t, "outcome", sursa.OutcomeOf(err), sursa.OutcomeUnknown)
	expect.Equal(t, "value", string(read(t, client, key).Value), "")
}

// Nothing changes the key, so Consul holds each poll for the whole wait, and every retry would be as slow.
func TestConsulLongPollIsAnswered(t *testing.T) {
	const wait = 35 * time.Second
	s := consulServer{servers.StartConsul(t)}
	url, key := "http://"+s.Addr, s.newKey(t)
	index := read(t, s.direct(t), key).ModifyIndex
	var wg sync.WaitGroup
	for name, app := range map[string]application{"on a Transport": onNoKeys(), "on plain net/http": onNetHTTP()} {
		client := s.client(t, url, app.connect(t, url))
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // too short for a second attempt
			defer cancel()
			pair, meta, err := client.KV().Get(key, (&consul.QueryOptions{WaitIndex: index, WaitTime: wait}).WithContext(ctx))
			if err != nil || pair == nil || meta.RequestTime < wait {
				t.Errorf("%s: got %+v, %+v and error %v, want the key after %v", name, pair, meta, err, wait)
				return
			}
			t.Logf("%s: answered after %v", name, meta.RequestTime.Round(time.Second))
		})
	}
	t.Parallel() // only now, so that the polls wait while the other tests run
	wg.Wait()
}
