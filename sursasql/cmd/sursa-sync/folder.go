package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/sursa-go/sursa"
)

const maxFileSize = 4 << 20

// source is where a card was written from.
type source struct{ path, prefix string }

// folder is the files to sync. A file's name is its relative path, with forward slashes.
type folder struct {
	source
	root *os.Root // which no link leads out of, even one that is made during the run

	names   map[string]string // of the Markdown files, by their cards' IDs
	files   []string          // the names of those to read
	skipped map[string]error  // by name
	unseen  map[string]bool   // the IDs of links and unreadable folders, below which there may be files
}

// openFolder follows a link that is given as the folder, so that each folder has one path.
func openFolder(name, prefix string) (*folder, error) {
	f := &folder{names: map[string]string{}, skipped: map[string]error{}, unseen: map[string]bool{}}
	f.prefix = norm.NFC.String(prefix)
	var err error
	if f.path, err = filepath.Abs(name); err == nil {
		f.path, err = filepath.EvalSymlinks(f.path)
	}
	if err == nil {
		f.root, err = os.OpenRoot(f.path)
	}
	if err != nil {
		return nil, fmt.Errorf("%q cannot be opened as a folder: %w", name, withoutPath(err))
	}
	return f, nil
}

// id is in NFC, since macOS may store "é" as two code points where other systems store one.
func (f *folder) id(name string) string { return norm.NFC.String(f.prefix + name) }

// nameOf returns the name that the card's file has, or had.
func (f *folder) nameOf(id string) string {
	return cmp.Or(f.names[id], strings.TrimPrefix(id, f.prefix))
}

// list finds the Markdown files, and what must be skipped.
func (f *folder) list(ctx context.Context) error {
	return filepath.WalkDir(f.path, func(full string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(f.path, full)
		name = filepath.ToSlash(name)
		switch {
		case name == ".":
			return err
		case err != nil:
			f.skipped[name], f.unseen[f.id(name)] = withoutPath(err), true
		case strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules":
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type()&fs.ModeSymlink != 0:
			f.unseen[f.id(name)] = true
			if target, err := os.Stat(full); isMarkdown(name) || err == nil && target.IsDir() {
				f.skipped[name] = errors.New("it is a link, and links are not followed")
			}
		case !entry.IsDir() && isMarkdown(name):
			f.add(name, entry)
		}
		return ctx.Err()
	})
}

func (f *folder) add(name string, entry fs.DirEntry) {
	if other, taken := f.names[f.id(name)]; taken {
		f.skipped[name] = fmt.Errorf("it would overwrite the card of %+q, whose name looks the same: rename one", other)
		return
	}
	if f.names[f.id(name)] = name; entry.Type().IsRegular() {
		f.files = append(f.files, name)
	} else {
		f.skipped[name] = errors.New("not a regular file")
	}
}

func isMarkdown(name string) bool {
	ext := strings.ToLower(path.Ext(name))
	return ext == ".md" || ext == ".markdown"
}

// lacks reports whether the card's file is known to be gone.
func (f *folder) lacks(id string) bool {
	for i, r := range id + "/" {
		if r == '/' && f.unseen[id[:i]] {
			return false
		}
	}
	return f.names[id] == ""
}

// card reads a file.
func (f *folder) card(name string) (card sursa.UpsertCardRequest, err error) {
	file, err := f.root.Open(filepath.FromSlash(name))
	if err != nil {
		return card, withoutPath(err)
	}
	defer func() { _ = file.Close() }() // which was only read
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return card, withoutPath(err)
	}
	// An editor's byte order mark and line ends must not change the card.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\uFEFF"))
	switch {
	case len(data) > maxFileSize:
		return card, errors.New("it is over the limit of 4 MiB: split it")
	case !utf8.ValidString(text):
		return card, errors.New("not UTF-8: save it as UTF-8")
	case strings.Contains(text, "\x00"):
		return card, errors.New("not UTF-8 text, since it has a NUL byte as UTF-16 does: save it as UTF-8, with none")
	case strings.TrimSpace(text) == "":
		return card, errors.New("it is blank")
	}
	stem := norm.NFC.String(strings.TrimSuffix(path.Base(name), path.Ext(name)))
	return sursa.UpsertCardRequest{Title: cmp.Or(titleOf(text), stem), BodyMarkdown: text}, nil
}

// withoutPath is for a message that names the file already.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
