package main

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestOnlyDeleteRemovesTheCardOfAVanishedFile(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b", "sub/c.md": "c"}, func(t *testing.T, r *rig) {
		r.AddCards(sursa.Card{ExternalID: "theirs.md", Title: "Theirs", BodyMarkdown: "theirs"})
		r.sync().expect(t, exitOK, "3 created")
		r.remove("b.md", "sub")
		expect.Equal(t, "requests", r.sync().expect(t, exitOK, "1 unchanged").requests, 0)

		r.sync("-delete").expect(t, exitOK, "2 removed, 1 unchanged")
		expectBodies(t, r.Fake, files{"a.md": "a", "theirs.md": "theirs"})
		expect.Equal(t, "requests", r.sync("-delete").expect(t, exitOK, "1 unchanged").requests, 0)

		r.write(files{"b.md": "b"})
		r.sync("-delete").expect(t, exitOK, "1 created, 1 unchanged")
	})
}

func TestDeleteLeavesTheCardsOfOtherFoldersAndPrefixes(t *testing.T) {
	withRig(t, files{"a.md": "a", "both.md": "first", "refused.md": "first"}, func(t *testing.T, r *rig) {
		first, second := r.folder, t.TempDir()
		r.sync().expect(t, exitOK, "3 created")
		r.sync("-delete", "-prefix", "v2/").expect(t, exitOK, "3 created")

		r.folder = second
		r.write(files{"b.md": "b", "both.md": "second", "refused.md": "second"})
		r.Inject(sursatest.Fault{Path: upsertPath("refused.md"), Status: 422})
		r.sync("-delete").expect(t, exitFailed, "1 created, 1 changed, 1 refused")
		r.remove("refused.md") // whose card this folder never wrote
		r.sync("-delete").expect(t, exitOK, "2 unchanged")

		r.folder = first
		r.remove("both.md") // whose card the second folder wrote last
		r.sync("-delete").expect(t, exitOK, "1 changed, 1 unchanged")
		expect.Equal(t, "cards", len(r.Cards()), 7)

		r.folder = second
		r.remove("both.md")
		r.sync("-delete").expect(t, exitOK, "1 removed, 1 unchanged")
	})
}

func TestFolderIsTheSameByAnyPath(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b", "c.md": "c"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "3 created")
		link := filepath.Join(t.TempDir(), "link")
		expect.NoError(t, os.Symlink(r.folder, link))
		t.Chdir(r.folder)
		r.remove("b.md")
		r.run("-delete", "-state", r.state, link).expect(t, exitOK, "1 removed, 2 unchanged")
		r.remove("c.md")
		r.run("-delete", "-state", r.state, ".").expect(t, exitOK, "1 removed, 1 unchanged")
	})
}

func TestDeleteRemovesNothingIfItFindsNoMarkdown(t *testing.T) {
	withRig(t, files{"a.md": "a", "other.txt": "x"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "1 created")
		r.remove("a.md")
		expect.Contains(t, r.sync("-delete").expect(t, exitFailed, "").stdout, "-delete removed nothing")
		r.sync().expect(t, exitOK, "")
		expectBodies(t, r.Fake, files{"a.md": "a"})
	})
}

func TestFailedRemovalIsFinishedByTheNextRunUnlessTheFileIsBack(t *testing.T) {
	withRig(t, files{"a.md": "a", "b.md": "b", "c.md": "c"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "3 created")
		r.remove("b.md", "c.md")
		r.Inject(sursatest.Fault{Method: http.MethodDelete, Status: 403, Times: 2})
		res := r.sync("-delete").expect(t, exitFailed, "1 unchanged, 2 left for the next run")
		expect.Contains(t, res.stdout, "\n  \"b.md\"\n  \"c.md\"\n")

		r.write(files{"c.md": "back"})
		r.sync().expect(t, exitOK, "1 changed, 1 removed, 1 unchanged")
		expectBodies(t, r.Fake, files{"a.md": "a", "c.md": "back"})
	})
}
