package surfais_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/surfais"
	"github.com/sursa-go/sursa/surfais/surfaistest"
)

func ExampleExistingID() {
	server := httptest.NewServer(surfaistest.New())
	defer server.Close()
	client, err := surfais.NewClient(sursa.WithAPIKey("any-key-will-do"), sursa.WithBaseURL(server.URL))
	if err != nil {
		log.Panic(err)
	}

	req := surfais.CreatePromptRequest{BrandID: surfaistest.BrandID, Text: "quiet campsites near Porto"}
	for range 2 {
		prompt, err := client.Prompts.Create(context.Background(), surfaistest.OrgID, req)
		if id, ok := surfais.ExistingID(err); ok {
			fmt.Println("already there:", id)
		} else if err == nil {
			fmt.Println("created:", prompt.ID)
		}
	}
	// Output:
	// created: prompt_1
	// already there: prompt_1
}
