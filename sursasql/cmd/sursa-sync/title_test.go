package main

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

func TestTitleIsTheHeadingOrTheFrontMatterOrTheName(t *testing.T) {
	yaml := func(matter string) string { return "---\n" + matter + "\n---\ntext" }
	toml := func(matter string) string { return "+++\n" + matter + "\n+++\ntext" }
	titles := map[string]string{ // "" stands for the file's name
		"\n# Refunds\ntext":                            "Refunds",
		"# Refunds in C# ##":                           "Refunds in C#",
		"Refunds\n=======\n":                           "Refunds",
		"---\n# a comment\ntitle: A\n---\n\n# Refunds": "Refunds",
		"---\n---\n# Refunds":                          "Refunds",
		"---\ntitle: [broken\n---\n# Refunds":          "Refunds",
		"---\ntitle: Refunds\n...\n":                   "Refunds",
		"\n--- \ntitle: Refunds\n---\n":                "Refunds",
		"---\n# never closed":                          "",
		"text\n```sh\n# a comment\n```":                "",
		"## Details":                                   "",
		"#  \ntext":                                    "",

		yaml(`title: "Refunds: how"`):             "Refunds: how",
		yaml(`title: 'It''s here'`):               "It's here",
		yaml(`title: "Refunds" # a comment`):      "Refunds",
		yaml(`title: "Caf\u00e9 \"A\""`):          `Café "A"`,
		yaml("title: >\n  Two\n  lines\ntags: a"): "Two lines",
		yaml("name: &n Refunds\ntitle: *n"):       "Refunds",
		yaml(`title: 1.10`):                       "1.10",
		yaml(`title: 007`):                        "007",
		yaml(`title: No`):                         "No",
		yaml(`title: 2024-01-02`):                 "2024-01-02",
		yaml(`title: "null"`):                     "null",
		yaml(`title: null`):                       "",
		yaml(`title: ~`):                          "",
		yaml(`title:`):                            "",
		yaml(`title: " "`):                        "",
		yaml(`title: [a, b]`):                     "",
		yaml(`title: {en: a}`):                    "",
		yaml("seo:\n  title: Other"):              "",
		yaml(`title: Refunds: how`):               "",
		yaml("title: A\ntags: [a"):                "",
		yaml("only a sentence"):                   "",

		toml(`title = 'Refunds'`):                      "Refunds",
		toml(`title = "Refunds" # a comment`):          "Refunds",
		toml("title = \"\"\"\nRefunds\"\"\""):          "Refunds",
		toml("title = 'Top'\n[menu]\ntitle = 'Other'"): "Top",
		toml("title = 1.10 # a\n[menu]\ntitle = 2"):    "1.10",
		toml(`title = 2024-01-02`):                     "2024-01-02",
		toml(`title = true`):                           "true",
		toml("[menu]\ntitle = 'Other'"):                "",
		toml(`title = ["a"]`):                          "",
		toml(`title.en = "a"`):                         "",
		toml(`title = Refunds`):                        "",
	}
	content := files{}
	for text := range titles {
		content[fmt.Sprintf("folder/v1.%d.md", len(content))] = text
	}
	withRig(t, content, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, fmt.Sprint(len(titles), " created"))
		for _, card := range r.Cards() {
			name := card.ExternalID[len("folder/") : len(card.ExternalID)-len(".md")]
			expect.Equal(t, fmt.Sprintf("title of %q", card.BodyMarkdown), card.Title, cmp.Or(titles[card.BodyMarkdown], name))
		}
	})
}
