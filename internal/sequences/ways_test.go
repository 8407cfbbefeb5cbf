package sequences

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
)

// call makes the write once, by the set-up's way in.
func (a *application) call(r *run, receipt sursa.Receipt) call {
	ctx := a.t.Context()
	option := sursa.WithReceipt(receipt)
	if a.write == givenKey && receipt.Key == "" {
		receipt.Key = applicationKey
		option = sursa.WithIdempotencyKey(applicationKey)
	}

	var err error
	switch {
	case a.way == transport:
		var got reply
		if got, err = a.send(ctx, receipt.Key); err == nil {
			return conclude(got.status, r.sends[len(r.sends)-1].answer)
		}
	case a.tracked():
		err = sursa.Track(ctx, a.sendAndCheck, option)
	case a.way == typed && a.deletes():
		err = a.client.Cards.Delete(ctx, "card_1", option)
	case a.way == typed:
		_, err = a.client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: "a", BodyMarkdown: "b"}, option)
	case a.deletes():
		err = a.client.Do(ctx, http.MethodDelete, "/v1/cards/card_1", nil, nil, option)
	default:
		err = a.client.Do(ctx, http.MethodPost, "/v1/cards", struct{}{}, new(wantedCard), option)
	}
	return call{err: err, outcome: sursa.OutcomeOf(err), retryable: sursa.IsRetryable(err)}
}

// conclude is what the caller of a Transport makes of a reply. It knows nothing of
// the sends before that one, and it trusts the Transport to keep pages back.
func conclude(status int, last answer) call {
	c := call{byStatus: true, outcome: sursa.OutcomeUnknown, retryable: last.verdict.sequel == again}
	switch proof := last.verdict.proof; {
	case proof == applied, proof == gone, status/100 == 2 && last.reply.isPage:
		c.outcome = sursa.OutcomeApplied
	case proof == notApplied && status/100 == 4:
		c.outcome = sursa.OutcomeNotApplied
	}
	return c
}

var errUnwanted = errors.New("the reply is not what the application wants")

// wantedCard refuses JSON that has no ID, as a typed method does.
type wantedCard struct{}

func (*wantedCard) UnmarshalJSON(data []byte) error {
	if string(data) != card {
		return errUnwanted
	}
	return nil
}

// sendAndCheck is Track's function.
func (a *application) sendAndCheck(ctx context.Context) error {
	got, err := a.send(ctx, "")
	if a.way == trackRetrying && (err != nil || got.status == http.StatusTooManyRequests || got.status/100 == 5) {
		got, err = a.send(ctx, "")
	}
	switch {
	case err != nil:
		return err
	case got.status/100 != 2, a.deletes() && got.body != "":
		return errUnwanted
	case a.deletes():
		return nil
	}
	return json.Unmarshal([]byte(got.body), new(wantedCard))
}

// send makes the request with net/http's client, and returns the status and the body.
func (a *application) send(ctx context.Context, key string) (reply, error) {
	method, body := http.MethodPost, io.Reader(strings.NewReader("{}"))
	if a.deletes() {
		method, body = http.MethodDelete, nil
	}
	req, err := http.NewRequestWithContext(ctx, method, address+"/v1/cards", body)
	if err != nil {
		return reply{}, err
	}
	if key != "" {
		req.Header.Set(keyHeader, key)
	}
	resp, err := a.http.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return reply{status: resp.StatusCode, body: string(data)}, err
}

// followOnlyWrites stops at a redirect that would turn the write into a GET, as the docs ask outside Track.
func followOnlyWrites(req *http.Request, _ []*http.Request) error {
	if req.Method == http.MethodGet {
		return http.ErrUseLastResponse
	}
	return nil
}
