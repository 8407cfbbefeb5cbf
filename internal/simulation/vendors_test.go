package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
	"github.com/sursa-go/sursa/sursatest"
)

// kind is what a job writes.
type kind int

const (
	create kind = iota // guarded against duplicates by nothing but its key
	unkeyedCreate
	upsert
	remove
)

func (k kind) String() string {
	return [...]string{"creates", "unkeyed creates", "upserts", "deletes"}[k]
}

// write is one job's write. It returns the ID of what it made, if anything.
type write func(ctx context.Context, opts ...sursa.CallOption) (string, error)

// order says what a job writes. A write that is not valid is refused by the vendor.
type order struct {
	kind   kind
	valid  bool
	tries  int    // if not zero, the write is a tracked one, by another client that tries this often
	target string // the external ID of an upsert, or the card to delete
}

// process is a program's clients. It returns the write for an order.
type process func(order) write

type vendor interface {
	http.Handler
	Requests() []sursatest.Request

	// start makes the clients, as a process does when it starts.
	start(opts ...sursa.ClientOption) (process, error)
	// raw describes a write for another client.
	raw(order) rawWrite
	// plan chooses a job's write, and makes what that needs.
	plan(d *rand.Rand, job int) order
	// trouble makes a request that is about to arrive slow, or makes it fail.
	trouble(*rand.Rand)
	// held returns the IDs of the objects that exist.
	held() map[string]bool
}

type sursaVendor struct{ *sursatest.Fake }

func (sursaVendor) start(opts ...sursa.ClientOption) (process, error) {
	client, err := sursa.NewClient(opts...)
	unkeyed, unkeyedErr := sursa.NewClient(append(opts, sursa.WithProtocol(withoutKeys()))...)
	return func(o order) write {
		title := map[bool]string{true: "Refunds"}[o.valid]
		return func(ctx context.Context, opts ...sursa.CallOption) (_ string, err error) {
			var card *sursa.Card
			switch o.kind {
			case create:
				card, err = client.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title}, opts...)
			case unkeyedCreate:
				card, err = unkeyed.Cards.CreateText(ctx, sursa.CreateTextCardRequest{Title: title}, opts...)
			case upsert:
				card, err = client.Cards.UpsertByExternalID(ctx, o.target, sursa.UpsertCardRequest{Title: title}, opts...)
			case remove:
				err = client.Cards.Delete(ctx, o.target, opts...)
			}
			if card == nil {
				return "", err
			}
			return card.ID, nil
		}
	}, errors.Join(err, unkeyedErr)
}

func withoutKeys() sursa.Protocol {
	p := sursa.DefaultProtocol()
	p.Keyed = func(string, string) bool { return false }
	return p
}

func (sursaVendor) raw(o order) rawWrite {
	w := rawWrite{sursa.DefaultProtocol(), http.MethodPost, "/v1/cards/text", map[bool]string{true: `{"title":"Refunds"}`, false: `{}`}[o.valid]}
	switch o.kind {
	case unkeyedCreate:
		w.protocol = withoutKeys()
	case upsert:
		w.method, w.path = http.MethodPut, "/v1/cards-by-external-id/"+o.target
	case remove:
		w.method, w.path, w.body = http.MethodDelete, "/v1/cards/"+o.target, ""
	}
	return w
}

func (v sursaVendor) plan(d *rand.Rand, job int) order {
	o := order{kind: pick(d, create, create, unkeyedCreate, upsert, remove), valid: d.IntN(20) != 0, target: strconv.Itoa(job)}
	if o.kind == remove {
		req := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/v1/cards/text", strings.NewReader(`{"title":"Old"}`))
		req.Header.Set("Authorization", "Bearer set-up")
		reply := httptest.NewRecorder()
		v.ServeHTTP(reply, req)
		var card sursa.Card
		_ = json.Unmarshal(reply.Body.Bytes(), &card) // without an ID, the audit fails
		o.target = card.ID
	}
	return o
}

func (v sursaVendor) trouble(d *rand.Rand) { v.Inject(sursatest.Fault{Hold: upTo(d, 4*time.Minute)}) }

func (v sursaVendor) held() map[string]bool {
	ids := map[string]bool{}
	for _, card := range v.Cards() {
		ids[card.ID] = true
	}
	return ids
}

type surfaisVendor struct{ *surfaistest.Fake }

func (surfaisVendor) start(opts ...sursa.ClientOption) (process, error) {
	client, err := surfais.NewClient(opts...)
	return func(o order) write {
		return func(ctx context.Context, opts ...sursa.CallOption) (string, error) {
			scan, err := client.ScanRequests.Create(ctx, surfaistest.OrgID, o.brand(), opts...)
			if err != nil {
				return "", err
			}
			return scan.ID, nil
		}
	}, err
}

func (surfaisVendor) raw(o order) rawWrite {
	return rawWrite{surfais.Protocol(), http.MethodPost, "/v1/orgs/" + surfaistest.OrgID + "/brands/" + o.brand() + "/scan-requests", ""}
}

func (surfaisVendor) plan(d *rand.Rand, _ int) order { return order{valid: d.IntN(20) != 0} }

func (o order) brand() string {
	if o.valid {
		return surfaistest.BrandID
	}
	return "unknown"
}

func (v surfaisVendor) trouble(d *rand.Rand) {
	switch d.IntN(8) {
	case 0:
		v.Inject(surfaistest.Fault{AfterApply: true, Status: http.StatusBadGateway, StickKey: true})
	case 1:
		v.FailWrites(1, http.StatusInternalServerError, "internal")
	case 2, 3, 4:
		v.FailWrites(1+d.IntN(3), http.StatusConflict, surfais.CodePromptWritesBusy)
	default:
		v.Inject(surfaistest.Fault{Hold: upTo(d, 4*time.Minute)})
	}
}

func (v surfaisVendor) held() map[string]bool {
	ids := map[string]bool{}
	for _, scan := range v.ScanRequests() {
		ids[scan.ID] = true
	}
	return ids
}
