package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/sursa-go/sursa"
)

const maxFileSize = 4 << 20

// cardID is in NFC, since macOS may store "é" as two code points where other systems store one.
func cardID(prefix, name string) string { return norm.NFC.String(prefix + name) }

// findMarkdown returns relative paths with forward slashes, and the folders that
// could not be read. It skips hidden names and node_modules.
func findMarkdown(root string) (names []string, failures map[string]error, err error) {
	failures, taken := map[string]error{}, map[string]string{}
	// The final separator follows a root that is a link, and refuses one that is a file.
	err = filepath.WalkDir(filepath.Clean(root)+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path)
		name = filepath.ToSlash(name)
		switch ext := strings.ToLower(filepath.Ext(name)); {
		case name == ".":
			return err
		case err != nil:
			failures[name] = err
		case strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules":
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && (ext == ".md" || ext == ".markdown"):
			if other := taken[cardID("", name)]; other != "" {
				failures[name] = fmt.Errorf("it would overwrite the card of %+q, whose name looks the same: rename one", other)
			} else {
				names, taken[cardID("", name)] = append(names, name), name
			}
		}
		return nil
	})
	return names, failures, err
}

func readCard(path string) (card sursa.UpsertCardRequest, err error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return card, err
	case !info.Mode().IsRegular():
		return card, errors.New("not a regular file")
	case info.Size() > maxFileSize:
		return card, fmt.Errorf("%d bytes is over the limit of 4 MiB: split it", info.Size())
	}
	data, err := os.ReadFile(path) //nolint:gosec // the user chose the folder
	if err != nil {
		return card, err
	}
	// An editor's byte order mark and line ends must not change the card.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\uFEFF"))
	if !utf8.ValidString(text) {
		return card, errors.New("not UTF-8: save it as UTF-8")
	}
	if strings.Contains(text, "\x00") {
		return card, errors.New("not UTF-8 text, since it has a NUL byte as UTF-16 does: save it as UTF-8, with none")
	}

	name := norm.NFC.String(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	return sursa.UpsertCardRequest{Title: cmp.Or(titleOf(text), name), BodyMarkdown: text}, nil
}

var (
	frontMatter = regexp.MustCompile(`(?sm)\A(?:---|\+\+\+)[ \t]*\n(.*?)^(?:---|\+\+\+|\.\.\.)[ \t]*$`)
	// A first line that is a heading, in either of Markdown's two forms.
	heading    = regexp.MustCompile(`(?m)\A\s*(?:#[ \t]+(.+?)(?:[ \t]+#+)?|(.+?)[ \t]*\n=+)[ \t]*$`)
	titleField = regexp.MustCompile(`(?m)^title[ \t]*[:=][ \t]*(?:"(.*)"|'(.*)'|([^|>\s].*?))[ \t]*$`)
)

// titleOf returns the document's heading, or else the title in its front matter, or else "".
func titleOf(text string) string {
	matter := frontMatter.FindString(text)
	for _, match := range [][]string{heading.FindStringSubmatch(text[len(matter):]), titleField.FindStringSubmatch(matter)} {
		if match != nil {
			return cmp.Or(match[1:]...)
		}
	}
	return ""
}
