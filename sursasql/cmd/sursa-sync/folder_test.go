package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/sursa-go/sursa/internal/expect"
)

func TestBadFilesAreNamedAndTheRestGoOn(t *testing.T) {
	content := files{
		"a/50% #1?.md": "# Café\n\ntext\n", "windows.MD": "\uFEFF# Café\r\n\r\ntext\r\n", "long.markdown": "text",
		"latin1.md": "caf\xe9", "utf16.md": "#\x00 \x00a\x00", "huge.md": strings.Repeat("x", maxFileSize+1),
		strings.Repeat(strings.Repeat("d", 240)+"/", 3) + "deep.md": "x",
		".git/hidden.md": "x", "._resource.md": "\xff", "node_modules/a/README.md": "x", "other.txt": "x",
	}
	withRig(t, content, func(t *testing.T, r *rig) {
		prefix := strings.Repeat("p", 300)
		res := r.sync("-prefix", prefix).expect(t, exitFailed, "3 created, 4 skipped")
		for _, want := range []string{`"latin1.md": not UTF-8`, `"utf16.md": not UTF-8`, `"huge.md": it is over the limit of 4 MiB`, `deep.md": its path`} {
			expect.Contains(t, res.stdout, want)
		}
		expectBodies(t, r.Fake, files{prefix + "a/50% #1?.md": "# Café\n\ntext\n", prefix + "windows.MD": "# Café\n\ntext\n", prefix + "long.markdown": "text"})
	})
}

func TestLinksAreSkippedAndNamed(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		outside := t.TempDir()
		writeFiles(t, outside, files{".env": "secret", "private.md": "secret"})
		r.link("notes.md", filepath.Join("..", filepath.Base(outside), ".env"))
		r.link("alias.md", "a.md")
		r.link("broken.md", "nowhere")
		r.link("shared", outside)
		r.link("logo.png", "a.md")

		res := r.sync().expect(t, exitFailed, "1 created, 4 skipped")
		for _, name := range []string{"notes.md", "alias.md", "broken.md", "shared"} {
			expect.Contains(t, res.stdout, fmt.Sprintf("Skipped %q: it is a link", name))
		}
		expectBodies(t, r.Fake, files{"a.md": "a"})
	})
}

func TestSkippedFileKeepsItsCard(t *testing.T) {
	content := files{"kept.md": "1", "empty.md": "2", "spaces.md": "3", "latin1.md": "4", "link.md": "5", "linked/a.md": "6", "unmounted/a.md": "7"}
	withRig(t, content, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "7 created")
		r.write(files{"empty.md": "", "spaces.md": "\uFEFF \r\n\t", "latin1.md": "caf\xe9"})
		r.link("link.md", "kept.md")
		r.link("linked", t.TempDir())
		r.link("unmounted", "nowhere")

		res := r.sync("-delete").expect(t, exitFailed, "1 unchanged, 5 skipped")
		expect.Contains(t, res.stdout, `Skipped "empty.md": it is blank`)
		expect.Contains(t, res.stdout, `Skipped "spaces.md": it is blank`)
		expect.Equal(t, "requests", res.requests, 0)
	})
}

func TestUnreadableFileAndFolderKeepTheirCards(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("permissions stop neither root nor Windows")
	}
	withRig(t, files{"a.md": "a", "b.md": "b", "locked/c.md": "c"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "3 created")
		for _, name := range []string{"b.md", "locked"} {
			path := filepath.Join(r.folder, name)
			expect.NoError(t, os.Chmod(path, 0))
			t.Cleanup(func() { _ = os.Chmod(path, 0o700) }) //nolint:gosec // a folder must be searchable to be removed
		}
		res := r.sync("-delete").expect(t, exitFailed, "1 unchanged, 2 skipped")
		expect.Contains(t, res.stdout, `Skipped "locked": permission denied`)
		expect.Equal(t, "requests", res.requests, 0)
	})
}

func TestPrefixKeepsFoldersApart(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		for _, prefix := range []string{"a/", "b/"} {
			r.folder = t.TempDir()
			r.write(files{"README.md": prefix})
			r.sync("-prefix", prefix).expect(t, exitOK, "1 created")
		}
		expectBodies(t, r.Fake, files{"a/README.md": "a/", "b/README.md": "b/"})
	})
}

func TestFolderGivesTheSameCardsFromAnySystem(t *testing.T) {
	content := files{"café/Ђйё.md": "text\n", "한글 が.md": "---\ntags: [a]\n---\n# Refunds\n"}
	withRig(t, files{"__MACOSX/._a.md": "\x00"}, func(t *testing.T, r *rig) {
		for name, text := range content {
			r.write(files{norm.NFD.String(name): text})
		}
		r.sync().expect(t, exitOK, "2 created")
		expectBodies(t, r.Fake, content)

		r.folder = t.TempDir()
		r.write(files{"Thumbs.db": "\x00"})
		for name, text := range content {
			r.write(files{name: "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")})
		}
		r.sync().expect(t, exitOK, "2 unchanged")

		r.write(files{norm.NFD.String("한글 が.md"): content["한글 が.md"]})
		if entries, _ := os.ReadDir(r.folder); len(entries) == 4 { // some file systems take the two names for one
			expect.Contains(t, r.sync().expect(t, exitFailed, "2 unchanged, 1 skipped").stdout, "rename one")
		}
	})
}
