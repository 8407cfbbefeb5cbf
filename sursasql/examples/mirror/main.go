// Command mirror keeps the articles of two accounts in sync with their cards.
// The part to copy is articles.go.
//
// The demo uses a temporary SQLite file and a fake Sursa on loopback. The fake
// loses a reply, and one account's plan is full for a while.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasql"
	"github.com/sursa-go/sursa/sursasql/sqlite"
	"github.com/sursa-go/sursa/sursatest"
)

// article stands for a row of your own.
type article struct {
	Account, ID, Title, Body string
	Deleted                  bool
}

func apiKey(account string) string { return "key-of-" + account }

func main() {
	if err := show(context.Background(), sursatest.New(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func show(ctx context.Context, fake *sursatest.Fake, out io.Writer) error {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	dir, err := os.MkdirTemp("", "mirror")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := sqlite.Open(filepath.Join(dir, "app.db"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	server := httptest.NewServer(fake)
	defer server.Close()
	client, err := sursa.NewClient(sursa.WithAPIKey("replaced-for-each-account"), sursa.WithBaseURL(server.URL))
	if err != nil {
		return err
	}
	mirror, err := newMirror(ctx, db, client, apiKey)
	if err != nil {
		return err
	}

	ended := make(chan error, 1)
	go func() { ended <- mirror.Run(ctx) }()
	err = demo{db, mirror, fake, out}.play(ctx)
	stop()
	return errors.Join(err, <-ended)
}

type demo struct {
	db     *sql.DB
	mirror *sursasql.Mirror
	fake   *sursatest.Fake
	out    io.Writer
}

func (d demo) play(ctx context.Context) error {
	acme, globex := d.fake.Tenant(apiKey("acme")), d.fake.Tenant(apiKey("globex"))
	acme.Inject(sursatest.Fault{AfterApply: true})
	if err := d.step(ctx, "acme writes an article, and the reply is lost.", "acme", synced,
		article{ID: "hours", Title: "Opening hours", Body: "From 9 to 5."}); err != nil {
		return err
	}
	if err := d.step(ctx, "acme writes two more.", "acme", synced,
		article{ID: "refunds", Title: "Refunds within 14 days"}, article{ID: "sale", Title: "Summer sale"}); err != nil {
		return err
	}
	globex.SetCardLimit(0)
	if err := d.step(ctx, "globex signs up, and its plan is full.", "globex", blocked,
		article{ID: "shipping", Title: "Shipping"}); err != nil {
		return err
	}
	if err := d.step(ctx, "acme edits one article, and deletes another.", "acme", synced,
		article{ID: "refunds", Title: "Refunds within 30 days"}, article{ID: "sale", Deleted: true}); err != nil {
		return err
	}
	globex.SetCardLimit(-1)
	if err := d.step(ctx, "globex raises its plan.", "globex", synced); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(d.out, "acme holds %d cards, and globex holds %d.\n", len(acme.Cards()), len(globex.Cards()))
	return nil
}

func synced(s sursasql.MirrorStatus) bool  { return s.Pending == 0 }
func blocked(s sursasql.MirrorStatus) bool { return s.Blocked != "" }

// step changes an account's articles, waits for a status, and prints what the server then holds.
func (d demo) step(ctx context.Context, story, account string, until func(sursasql.MirrorStatus) bool, changes ...article) error {
	_, _ = fmt.Fprintln(d.out, story)
	if err := d.commit(ctx, account, changes); err != nil {
		return err
	}
	status, err := d.mirror.Status(ctx, account)
	for err == nil && !until(status) { // Status fails once ctx has ended
		time.Sleep(20 * time.Millisecond)
		status, err = d.mirror.Status(ctx, account)
	}
	if err != nil {
		return err
	}
	var titles []string
	for _, card := range d.fake.Tenant(apiKey(account)).Cards() {
		titles = append(titles, card.Title)
	}
	slices.Sort(titles)
	_, _ = fmt.Fprintf(d.out, "  %d synced, %d pending. Cards: %q\n", status.Synced, status.Pending, titles)
	if blocked(status) {
		_, _ = fmt.Fprintln(d.out, "  Blocked:", status.Blocked)
	}
	return nil
}

// commit is where your application would also write its own tables.
func (d demo) commit(ctx context.Context, account string, changes []article) error {
	tx, err := d.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	for _, a := range changes {
		a.Account = account
		if err := articleChanged(ctx, tx, d.mirror, a); err != nil {
			return err
		}
	}
	return tx.Commit()
}
