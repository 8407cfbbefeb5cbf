package sursatest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/fake"
)

// collection holds objects in the order of their creation, which is that of their IDs.
type collection[T any] struct {
	noun    string
	created int
	ids     []string
	byID    map[string]*T
}

// add stores a zero object, for the caller to fill in, under a new ID.
func (c *collection[T]) add() (string, *T) {
	if c.byID == nil {
		c.byID = map[string]*T{}
	}
	c.created++
	id := fmt.Sprintf("%s_%09d", c.noun, c.created)
	c.ids, c.byID[id] = append(c.ids, id), new(T)
	return id, c.byID[id]
}

func (c *collection[T]) get(call *fake.Call) fake.Reply {
	if object := c.byID[call.PathValue("id")]; object != nil {
		return fake.JSON(http.StatusOK, object)
	}
	return notFound(c.noun)
}

func (c *collection[T]) delete(call *fake.Call) fake.Reply {
	id := call.PathValue("id")
	i, found := slices.BinarySearch(c.ids, id)
	if !found {
		return notFound(c.noun)
	}
	c.ids = slices.Delete(c.ids, i, i+1)
	delete(c.byID, id)
	return fake.Reply{Status: http.StatusNoContent}
}

// list answers with a page. A cursor names the last object of the page before,
// so it still works once that object is deleted.
func (c *collection[T]) list(call *fake.Call) fake.Reply {
	query := call.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if err != nil || limit < 1 {
		return invalidLimit("query")
	}
	after, ok := strings.CutPrefix(query.Get("cursor"), "after:")
	if after != "" && (!ok || !strings.HasPrefix(after, c.noun)) {
		reply := fake.Fail(http.StatusBadRequest, sursa.CodeCursorInvalid, "this list did not issue the cursor")
		reply.Error.Details = []byte(`{"parameter":"cursor"}`)
		return reply
	}
	start, found := slices.BinarySearch(c.ids, after)
	if found {
		start++
	}

	var page struct {
		Items      []T    `json:"items"`
		NextCursor string `json:"next_cursor,omitempty"`
	}
	ids := c.ids[start:]
	if len(ids) > limit {
		ids, page.NextCursor = ids[:limit], "after:"+ids[limit-1]
	}
	page.Items = c.copies(ids)
	return fake.JSON(http.StatusOK, page)
}

// copies returns deep copies of the objects with the given IDs.
func (c *collection[T]) copies(ids []string) []T {
	objects := make([]T, len(ids))
	for i, id := range ids {
		objects[i] = fake.Clone(*c.byID[id])
	}
	return objects
}
