package sequences

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/sursa-go/sursa"
)

// call makes the write once, by the set-up's way in.
func (a *application) call(ctx context.Context, r *run, receipt sursa.Receipt) call {
	opts := []sursa.CallOption{sursa.WithReceipt(receipt)}
	if a.write == givenKey && receipt.Key == "" {
		receipt.Key = applicationKey
		opts[0] = sursa.WithIdempotencyKey(applicationKey)
	}
	if a.mayCrash() {
		opts = append(opts, sursa.WithReceiptHook(a.save))
	}

	var err error
	switch {
	case a.way == transport:
		var got reply
		if got, err = a.send(ctx, receipt.Key); err == nil {
			return a.conclude(got, r.sends[len(r.sends)-1].answer)
		}
	case a.tracked():
		err = sursa.Track(ctx, a.sendAndCheck, opts...)
	case a.way == typed && a.deletes():
		err = a.client.Cards.Delete(ctx, "card_1", opts...)
	case a.way == typed:
		_, err = a.client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: r.title(), BodyMarkdown: "b"}, opts...)
	case a.deletes():
		err = a.client.Do(ctx, http.MethodDelete, "/v1/cards/card_1", nil, nil, opts...)
	case a.write == bodyKey:
		body := keyedBody{cmp.Or(receipt.Key, sursa.NewIdempotencyKey())}
		err = a.client.Do(ctx, a.method(), "/v1/cards", body, new(wantedCard), opts...)
	default:
		err = a.client.Do(ctx, a.method(), "/v1/cards", titledBody{r.title()}, new(wantedCard), opts...)
	}
	return told(err)
}

// title is the part of the request that the application corrects.
func (r *run) title() string { return "draft " + strconv.Itoa(r.revision) }

type titledBody struct {
	Title string `json:"title"`
}

func told(err error) call {
	return call{err: err, outcome: sursa.OutcomeOf(err), retryable: sursa.IsRetryable(err)}
}

// conclude is what the caller of a Transport makes of a reply. It knows nothing of
// the sends before that one, and it trusts the Transport to keep back a gateway's 2xx.
func (s setup) conclude(got reply, last answer) call {
	status := got.status
	notTheAPIs := last.reply.isPage || last.reply.unmarked && s.hasMark() || status != last.reply.status
	c := call{byStatus: true, outcome: sursa.OutcomeUnknown, retryable: last.verdict.sequel == again}
	switch proof := last.verdict.proof; {
	case proof == applied, status/100 == 2 && notTheAPIs:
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
	if !strings.Contains(string(data), cardID) {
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
	case got.body == alreadyCreated().body:
		return nil
	case got.status/100 != 2, a.deletes() && got.body != "":
		return errUnwanted
	case a.deletes():
		return nil
	}
	return json.Unmarshal([]byte(got.body), new(wantedCard))
}

// send makes the request with net/http's client, and returns the status and the body.
func (a *application) send(ctx context.Context, key string) (reply, error) {
	var body io.Reader
	switch {
	case a.write == bodyKey:
		body = strings.NewReader(`{"token":"` + sursa.KeyFrom(ctx) + `"}`)
	case !a.deletes():
		body = strings.NewReader(`{"title":"` + a.network.run.title() + `"}`)
	}
	req, err := http.NewRequestWithContext(ctx, a.method(), address+"/v1/cards", body)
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
