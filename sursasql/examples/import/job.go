package main

import (
	"context"
	"fmt"

	"github.com/sursa-go/sursa"
)

// runJob is the process that gets killed. It imports some made-up records, and reports on them.
func runJob(ctx context.Context, journalPath string) error {
	client, err := sursa.NewClient() // reads $SURSA_API_KEY and $SURSA_BASE_URL
	if err != nil {
		return err
	}
	records := make([]record, 200)
	for i := range records {
		id := fmt.Sprint("ticket-", i+1)
		records[i] = record{id, "About " + id, "The answer to " + id}
	}
	records[149].title, records[169].title = "", "" // which the server refuses

	errs, err := importRecords(ctx, client, journalPath, records)
	if err != nil {
		return err
	}
	fmt.Println()
	var created, refused int
	var unknown []string
	for i, err := range errs {
		switch sursa.OutcomeOf(err) {
		case sursa.OutcomeApplied:
			created++
		case sursa.OutcomeNotApplied:
			refused++
			fmt.Printf("%s: %v\n", records[i].id, err)
		default:
			unknown = append(unknown, records[i].id)
		}
	}
	fmt.Printf("Created: %d. Refused: %d. Unknown: %d %v.\n", created, refused, len(unknown), unknown)
	return nil
}
