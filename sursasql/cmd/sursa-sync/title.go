package main

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v4"
)

var (
	yamlMatter = regexp.MustCompile(`(?sm)\A\s*^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$`)
	tomlMatter = regexp.MustCompile(`(?sm)\A\s*^\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$`)
	// A first line that is a heading, in either of Markdown's two forms.
	heading = regexp.MustCompile(`(?m)\A\s*(?:#[ \t]+(.+?)(?:[ \t]+#+)?|(.+?)[ \t]*\n=+)[ \t]*$`)
)

// titleOf returns the document's heading, or else the title in its front matter, or else "".
func titleOf(text string) string {
	var title string
	if matter := yamlMatter.FindStringSubmatch(text); matter != nil {
		text, title = text[len(matter[0]):], yamlTitle(matter[1])
	} else if matter := tomlMatter.FindStringSubmatch(text); matter != nil {
		text, title = text[len(matter[0]):], tomlTitle(matter[1])
	}
	if match := heading.FindStringSubmatch(text); match != nil {
		title = cmp.Or(strings.TrimSpace(match[1]+match[2]), title)
	}
	return strings.TrimSpace(title)
}

// yamlTitle reads a node, which keeps the written form of a title such as 1.10.
func yamlTitle(matter string) string {
	var fields struct {
		Title yaml.Node `yaml:"title"`
	}
	if yaml.Load([]byte(matter), &fields) != nil {
		return ""
	}
	title := cmp.Or(fields.Title.Alias, &fields.Title)
	if title.Kind != yaml.ScalarNode || title.ShortTag() == "!!null" {
		return ""
	}
	return title.Value
}

func tomlTitle(matter string) string {
	var fields map[string]any
	if toml.Unmarshal([]byte(matter), &fields) != nil {
		return ""
	}
	switch title := fields["title"].(type) {
	case string:
		return title
	case nil, []any, map[string]any:
		return ""
	}
	// A number, a date or a boolean is read again, for its written form.
	var written struct {
		Title unstable.RawMessage `toml:"title"`
	}
	if toml.NewDecoder(strings.NewReader(matter)).EnableUnmarshalerInterface().Decode(&written) != nil {
		return ""
	}
	return string(written.Title)
}
