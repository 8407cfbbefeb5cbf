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

// collection holds objects in the order in which they were added.
type collection[T any] struct {
	noun    string
	added   int
	ids     []string
	byID    map[string]*T
	numbers map[string]int // each object's place in that order, from 1
}

// add stores a zero object, for the caller to fill in, under a new ID.
func (c *collection[T]) add() (string, *T) {
	for n := c.added + 1; ; n++ {
		if id := fmt.Sprintf("%s_%09d", c.noun, n); c.byID[id] == nil {
			c.added = n - 1
			return id, c.addAs(id)
		}
	}
}

func (c *collection[T]) addAs(id string) *T {
	if c.byID == nil {
		c.byID, c.numbers = map[string]*T{}, map[string]int{}
	}
	c.added++
	c.ids, c.byID[id], c.numbers[id] = append(c.ids, id), new(T), c.added
	return c.byID[id]
}

// from returns the index of the first object whose number is at least n.
func (c *collection[T]) from(n int) int {
	i, _ := slices.BinarySearchFunc(c.ids, n, func(id string, n int) int { return cmp.Compare(c.numbers[id], n) })
	return i
}

func (c *collection[T]) get(call *fake.Call) fake.Reply {
	if object := c.byID[call.PathValue("id")]; object != nil {
		return fake.JSON(http.StatusOK, object)
	}
	return notFound(c.noun)
}

func (c *collection[T]) delete(call *fake.Call) fake.Reply {
	id := call.PathValue("id")
	if c.byID[id] == nil {
		return notFound(c.noun)
	}
	i := c.from(c.numbers[id])
	c.ids = slices.Delete(c.ids, i, i+1)
	delete(c.byID, id)
	delete(c.numbers, id)
	return fake.Reply{Status: http.StatusNoContent}
}

// list answers with a page. A cursor has the number of the last object of the page before,
// so it still works once that object is deleted.
func (c *collection[T]) list(call *fake.Call) fake.Reply {
	query := call.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if err != nil || limit < 1 {
		return invalidLimit("query")
	}
	prefix := "after:" + c.noun + "_"
	number, ok := strings.CutPrefix(cmp.Or(query.Get("cursor"), prefix+"0"), prefix)
	after, err := strconv.Atoi(number)
	if !ok || err != nil {
		reply := fake.Fail(http.StatusBadRequest, sursa.CodeCursorInvalid, "this list did not issue the cursor")
		reply.Error.Details = []byte(`{"parameter":"cursor"}`)
		return reply
	}

	var page struct {
		Items      []T    `json:"items"`
		NextCursor string `json:"next_cursor,omitempty"`
	}
	ids := c.ids[c.from(after+1):]
	if len(ids) > limit {
		ids, page.NextCursor = ids[:limit], fmt.Sprintf("%s%09d", prefix, c.numbers[ids[limit-1]])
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
