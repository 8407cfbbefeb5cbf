package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// These functions read replies loosely, for when the SDK's guess at their shape may be wrong.

// decode returns nil for what is not JSON.
func decode(body []byte) (value any) {
	_ = json.Unmarshal(body, &value)
	return value
}

// encode is only given strings and values that came from JSON, so it cannot fail.
func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// fieldNames lists two levels of names. The names within metadata are the customer's own.
func fieldNames(value any) (names []string) {
	top, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(top)) {
		names = append(names, name)
		inner := top[name]
		if list, ok := inner.([]any); ok && len(list) > 0 {
			inner = list[0]
		} else if name != "error" {
			continue
		}
		if object, ok := inner.(map[string]any); ok {
			names[len(names)-1] += "(" + strings.Join(slices.Sorted(maps.Keys(object)), " ") + ")"
		}
	}
	return names
}

// eachString visits every string in a JSON value, with the name of the field that holds it.
func eachString(name string, value any, visit func(name, text string)) {
	switch value := value.(type) {
	case string:
		visit(name, value)
	case []any:
		for _, item := range value {
			eachString(name, item, visit)
		}
	case map[string]any:
		for name, item := range value {
			eachString(name, item, visit)
		}
	}
}

// looseID finds the ID of an object, which may be wrapped in another.
func looseID(value any, noun string) string {
	object, _ := value.(map[string]any)
	for _, name := range []string{"id", noun + "_id", noun + "Id", "uuid", "uid", "data", noun} {
		switch id := object[name].(type) {
		case string:
			return id
		case float64:
			return encode(id)
		case map[string]any:
			return looseID(id, noun)
		}
	}
	// Under any other name, an ID may still show by its prefix.
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if id, _ := object[name].(string); strings.HasPrefix(id, noun+"_") {
			return id
		}
	}
	return ""
}

// loosePage finds the items and the cursor of a page, whatever their names.
func loosePage(body []byte) (items []any, cursor string, ok bool) {
	value := decode(body)
	if items, ok = value.([]any); ok {
		return items, "", true
	}
	page, _ := value.(map[string]any)
	_, ok = page["items"]
	for name, field := range page {
		if list, isList := field.([]any); isList {
			items, ok = append(items, list...), true
			continue
		}
		eachString(name, field, func(name, text string) {
			if strings.Contains(name, "next") || name == "cursor" && cursor == "" {
				cursor = text
			}
		})
	}
	return items, cursor, ok
}
