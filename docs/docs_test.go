// Package docs_test keeps the Markdown files true to the code.
package docs_test

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// read returns the repository's files that have the extension, by path.
func read(t *testing.T, ext string) map[string]string {
	root, files := os.DirFS(".."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." && (d.Name()[0] == '.' || d.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err == nil && path.Ext(name) == ext {
			var data []byte
			data, err = fs.ReadFile(root, name)
			files[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), ext, err)
	}
	return files
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// A block of Go is either a whole program, or an excerpt of code that is compiled.
func TestGoBlocksCompile(t *testing.T) {
	var code strings.Builder
	for _, source := range read(t, ".go") {
		code.WriteString(squeeze(source))
	}
	for name, text := range read(t, ".md") {
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if block := match[1]; strings.HasPrefix(block, "package main") {
				vet(t, name, block)
			} else if !strings.Contains(code.String(), squeeze(block)) {
				t.Errorf("%s: no Go file has this block:\n%s", name, block)
			}
		}
	}
}

func vet(t *testing.T, name, program string) {
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "vet", file).CombinedOutput(); err != nil { //nolint:gosec // the test's own file
		t.Errorf("%s: %v\n%s", name, err, out)
	}
}

func TestRelativeLinksResolve(t *testing.T) {
	pages := read(t, ".md")
	for name, text := range pages {
		for _, match := range regexp.MustCompile(`\B\[[^]]+\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := path.Join(path.Dir(name), cmp.Or(match[1], path.Base(name)))
			if _, err := os.Stat(filepath.Join("..", target)); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor := match[2]; anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading for #%s", name, target, anchor)
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(plain, " ", "-"))
	}
	return names
}
