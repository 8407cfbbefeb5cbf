package interop

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/protocols"
)

// AWS is a protocol for a few operations of Secrets Manager, SQS and EFS. Any
// other POST is taken for a write with no key, which is the safe guess.
//
// The account is any lasting name for your AWS account. It takes the place of
// the signature, which changes with each request, and of the access key ID,
// which changes whenever temporary credentials are renewed.
func AWS(endpoint, account string) sursa.Protocol {
	p := protocols.NoKeys(endpoint)
	p.RequestIDHeader = "X-Amzn-Requestid"
	p.KeyLifetime = 5 * time.Minute // SQS forgets a key soonest
	p.Describe = func(req *http.Request, body []byte) sursa.Route {
		var in struct{ ClientRequestToken, CreationToken, MessageDeduplicationID, QueueURL string }
		_ = json.Unmarshal(body, &in) // a body that is not JSON has no key
		route := sursa.Route{Name: req.Header.Get("X-Amz-Target"), Account: account}
		// List only operations that you have seen honour their token.
		switch cmp.Or(route.Name, req.Method+" "+req.URL.Path) {
		case "secretsmanager.GetSecretValue", "AmazonSQS.GetQueueUrl":
			route.ReadOnly = true
		case "secretsmanager.PutSecretValue":
			route.Key = in.ClientRequestToken
		case "AmazonSQS.SendMessage":
			if strings.HasSuffix(in.QueueURL, ".fifo") { // a standard queue drops no duplicate
				route.Key = in.MessageDeduplicationID
			}
		case "POST /2015-02-01/file-systems":
			route.Key = in.CreationToken
		}
		return route
	}
	p.DecodeError = func(e *sursa.APIError) {
		var body map[string]string
		_ = json.Unmarshal(e.Body, &body) // a gateway's page gives no code
		// The type may be written as "namespace#Code:link".
		kind, _, _ := strings.Cut(cmp.Or(e.Header.Get("X-Amzn-Errortype"), body["__type"]), ":")
		e.Code, e.Message = sursa.Code(kind[strings.LastIndex(kind, "#")+1:]), cmp.Or(body["message"], body["Message"])
	}
	p.Classify = func(e *sursa.APIError) sursa.Action {
		switch e.Code {
		case "ThrottlingException", "RequestThrottled": // these come as a 400
			return sursa.ActionThrottle
		case "FileSystemAlreadyExists": // the conflict is about our own token
			return sursa.ActionApplied
		}
		return sursa.ActionDefault
	}
	return p
}
