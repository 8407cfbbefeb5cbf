package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/guess"
)

func (c *checker) search(ctx context.Context, limit int) (*sursa.SearchResults, error) {
	results, err := c.client.Search.Query(ctx, sursa.SearchRequest{Query: c.query, Limit: limit})
	return salvage(c, results, err, guess.ErrBlankHit)
}

func (c *checker) checkSearch(ctx context.Context) error {
	c.query = c.mark
	tries := 3 // new cards may take a moment to be indexed
	if len(c.cards.own) == 0 {
		c.query, tries = "the", 1
		if card, err := c.cards.sample(ctx); err == nil {
			if title, _ := decode([]byte(card.fields["title"])).(string); title != "" {
				c.query = fmt.Sprintf("%.60s", title)
			}
		}
	}
	for try := 1; ; try++ {
		results, err := c.search(ctx, 0)
		if err != nil {
			return err
		}
		if c.hits = results.Items; len(c.hits) > 0 || try == tries {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// checkHits follows checkSearch, so the latest reply is that search's.
func (c *checker) checkHits(context.Context) error {
	if len(c.hits) == 0 {
		return skip("the search found nothing, perhaps because no card is indexed yet")
	}
	has := map[string]bool{}
	for _, hit := range c.hits {
		for name, isSet := range map[string]bool{"card_id": hit.CardID != "", "title": hit.Title != "", "snippet": hit.Snippet != "", "score": hit.Score != 0} {
			has[name] = has[name] || isSet
		}
		for _, card := range c.cards.own {
			if card.fields["title"] == encode(hit.Title) && hit.CardID != "" && hit.CardID != card.id {
				return c.fail("card_id to be the ID of the card that was found", "another ID")
			}
		}
	}
	if len(c.cards.own) > 0 && c.cards.own[0].fields["body_markdown"] == "" {
		delete(has, "snippet") // the card may have been stored with no body to quote
	}
	var lacking []string
	for name, isSet := range has {
		if !isSet {
			lacking = append(lacking, name)
		}
	}
	if lacking != nil {
		return c.fail("hits with "+sortedList(lacking), "none, in a reply with "+c.shape(c.last.Body))
	}
	if slices.Contains(c.hits, sursa.SearchHit{}) {
		return c.fail("every hit to have a card_id, title, snippet or score", "one with none, in a reply with "+c.shape(c.last.Body))
	}
	return nil
}

func (c *checker) checkSearchLimit(ctx context.Context) error {
	results, err := c.search(ctx, 1)
	switch {
	case err != nil:
		return err
	case len(results.Items) > 1:
		return c.fail("1 hit for a limit of 1", fmt.Sprint(len(results.Items), " hits"))
	case len(c.hits) < 2:
		return skip("the search found fewer than two cards")
	}
	return nil
}

func (c *checker) checkCatalog(ctx context.Context) error {
	var reply any
	err := c.client.Catalog.Resolve(ctx, struct{}{}, &reply)
	if isRejection(err) {
		return nil // the shape of the request is not known, and a refusal shows that the route is there
	}
	return err
}
