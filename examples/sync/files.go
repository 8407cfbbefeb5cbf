package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
)

const maxFileSize = 4 << 20

// findMarkdown returns relative paths with forward slashes, and the folders that
// could not be read. It skips hidden names and node_modules.
func findMarkdown(root string) (names []string, failures map[string]error, err error) {
	failures = map[string]error{}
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
			names = append(names, name)
		}
		return nil
	})
	return names, failures, err
}

// readCard takes the title from a first line that is a heading, or else from the file's name.
func readCard(path string) (card sursa.UpsertCardRequest, err error) {
	switch info, err := os.Stat(path); { //nolint:gosec // the user chose the folder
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

	card = sursa.UpsertCardRequest{Title: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), BodyMarkdown: text}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if heading, ok := strings.CutPrefix(strings.TrimSpace(first), "# "); ok {
		card.Title = strings.TrimSpace(heading)
	}
	return card, nil
}
