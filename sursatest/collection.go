package sursatest

import (
	"fmt"
	"net/http"
	"slices"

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

// copies returns deep copies of the objects with the given IDs.
func (c *collection[T]) copies(ids []string) []T {
	objects := make([]T, len(ids))
	for i, id := range ids {
		objects[i] = fake.Clone(*c.byID[id])
	}
	return objects
}
