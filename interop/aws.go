package interop

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/protocols"
)

// AWS is a protocol for a few operations of Secrets Manager, SQS and EFS. Any
// other write is taken to have no key, which is the safe guess, and none is
// Repeatable. Atomic is left out, since it would have to hold for every operation.
// The Mark is these services' request ID. S3's is X-Amz-Request-Id.
//
// The account is any lasting name for your AWS account. It takes the place of
// the signature, which changes with each request, and of the access key ID,
// which changes whenever temporary credentials are renewed.
func AWS(endpoint, account string) sursa.Protocol {
	p := protocols.NoKeys(endpoint)
	p.RequestIDHeader, p.Mark = "X-Amzn-Requestid", "X-Amzn-Requestid"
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
		case "FileSystemAlreadyExists": // the conflict is about our own token
			return sursa.ActionApplied
		case "TransactionInProgressException": // the AWS SDK lists it as throttling, but a request with our token is running
			return sursa.ActionWait
		}
		if _, ok := retry.DefaultThrottleErrorCodes[string(e.Code)]; ok { // most come as a 400
			return sursa.ActionThrottle
		}
		return sursa.ActionDefault
	}
	return p
}
