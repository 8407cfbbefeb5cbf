package surfaistest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/gen"
)

// Prompts returns the prompts that the fake holds, oldest first.
func (f *Fake) Prompts() (prompts []surfais.Prompt) {
	f.core.Locked(func() { prompts = fake.Clone(f.prompts) })
	return prompts
}

// ScanRequests returns the scans that were queued, oldest first.
func (f *Fake) ScanRequests() (scans []surfais.ScanRequest) {
	f.core.Locked(func() { scans = slices.Clone(f.scans) })
	return scans
}

// Secrets returns the secret from each rotation. The last is the current one.
func (f *Fake) Secrets() (secrets []string) {
	f.core.Locked(func() { secrets = slices.Clone(f.secrets) })
	return secrets
}

// FailWrites makes the next n writes that the fake processes end in this error,
// such as a 409 with [surfais.CodePromptWritesBusy]. The error is saved under
// the idempotency key, unless it is a 429 or a 5xx. If you call FailWrites
// again, those failures come after these.
func (f *Fake) FailWrites(n, status int, code sursa.Code) {
	f.core.Locked(func() {
		for range n {
			f.failures = append(f.failures, fake.Fail(status, code, "the write could not be made"))
		}
	})
}

func (f *Fake) write(pattern string, run func(*fake.Call) fake.Reply) fake.Route {
	return fake.Route{Pattern: pattern, Key: fake.HeaderKey, Run: func(c *fake.Call) (reply fake.Reply) {
		if len(f.failures) == 0 {
			return run(c)
		}
		reply, f.failures = f.failures[0], f.failures[1:]
		return reply
	}}
}

func (f *Fake) newID(noun string) string {
	f.created++
	return fmt.Sprint(noun, "_", f.created)
}

func (f *Fake) createPrompt(c *fake.Call) fake.Reply {
	var req surfais.CreatePromptRequest
	switch err := json.Unmarshal(c.Data, &req); {
	case err != nil:
		return invalidField("body", "fake.invalid_type")
	case req.Text == "":
		return invalidField("text", "fake.required")
	case req.BrandID != BrandID:
		return notFound("brand")
	}
	if i := slices.IndexFunc(f.prompts, func(p surfais.Prompt) bool { return p.Text == req.Text }); i >= 0 {
		reply := fake.Fail(http.StatusConflict, surfais.CodeConflict, "the prompt already exists")
		reply.Error.Details = fake.Encode(gen.ConflictDetails{ExistingID: f.prompts[i].ID})
		return reply
	}
	prompt := surfais.Prompt{ID: f.newID("prompt"), BrandID: req.BrandID, Text: req.Text, Countries: req.Countries, Active: true}
	f.prompts = append(f.prompts, prompt)
	return data(http.StatusCreated, prompt)
}

func (f *Fake) deletePrompt(c *fake.Call) fake.Reply {
	i := slices.IndexFunc(f.prompts, func(p surfais.Prompt) bool { return p.ID == c.PathValue("id") })
	if i < 0 {
		return notFound("prompt")
	}
	f.prompts = slices.Delete(f.prompts, i, i+1)
	return fake.Reply{Status: http.StatusNoContent}
}

func (f *Fake) createScan(c *fake.Call) fake.Reply {
	if c.PathValue("brand") != BrandID {
		return notFound("brand")
	}
	scan := surfais.ScanRequest{ID: f.newID("scan"), Status: "queued", IdempotencyKey: BrandID + ":" + c.Now.UTC().Format(time.DateOnly)}
	f.scans = append(f.scans, scan)
	return data(http.StatusAccepted, scan)
}

func (f *Fake) rotateSecret(c *fake.Call) fake.Reply {
	if c.PathValue("id") != EndpointID {
		return notFound("webhook endpoint")
	}
	secret := "whsec_" + rand.Text()
	f.secrets = append(f.secrets, secret)
	return data(http.StatusOK, surfais.RotatedSecret{Secret: secret})
}
