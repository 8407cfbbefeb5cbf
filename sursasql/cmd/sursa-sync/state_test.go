package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasql/sqlite"
)

func (r *rig) execInState(statements string) {
	db, err := sqlite.Open(r.state)
	expect.NoError(r.t, err)
	_, err = db.ExecContext(r.t.Context(), statements)
	expect.NoError(r.t, err)
	expect.NoError(r.t, db.Close())
}

// The file in testdata is what version 1 stored. Every later release must open it, so never edit it.
func TestStateOfVersion1StillOpens(t *testing.T) {
	dump, err := os.ReadFile("testdata/state-v1.sql")
	expect.NoError(t, err)
	withRig(t, files{"new.md": "new"}, func(t *testing.T, r *rig) {
		folder, err := filepath.EvalSymlinks(r.folder)
		expect.NoError(t, err)
		r.execInState(strings.ReplaceAll(string(dump), "/golden/folder", strings.ReplaceAll(folder, "'", "''")))
		for _, id := range []string{"docs/gone.md", "docs/elsewhere.md", "other/a.md"} {
			r.AddCards(sursa.Card{ExternalID: id, BodyMarkdown: "old"})
		}
		r.sync("-delete", "-prefix", "docs/").expect(t, exitOK, "1 created, 1 removed")
		expectBodies(t, r.Fake, files{"docs/new.md": "new", "docs/elsewhere.md": "old", "other/a.md": "old"})
	})
}

func TestStateOfALaterVersionIsLeftAlone(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		r.sync().expect(t, exitOK, "1 created")
		r.execInState(`UPDATE sursa_versions SET version = 99 WHERE component = 'folder sync'`)
		expect.Contains(t, r.sync().expect(t, exitFailed, "").stderr, "upgrade this program")
	})
}

func TestStateThatIsNoDatabaseIsLeftAlone(t *testing.T) {
	text := strings.Repeat("A document.\n", 20)
	withRig(t, files{"a.md": text}, func(t *testing.T, r *rig) {
		r.state = filepath.Join(r.folder, "a.md")
		expect.Contains(t, r.sync().expect(t, exitFailed, "").stderr, "give another -state")
		got, err := os.ReadFile(r.state)
		expect.NoError(t, err)
		expect.Equal(t, "the file", string(got), text)
	})
}

func TestRunsThatShareAStateTakeTurns(t *testing.T) {
	withRig(t, files{"a.md": "a"}, func(t *testing.T, r *rig) {
		otherRun := flock.New(r.state + ".lock")
		expect.NoError(t, otherRun.Lock())
		r.ctrlCAfter = time.Second
		res := r.sync().expect(t, exitFailed, "")
		expect.Contains(t, res.stderr, "Waiting for another run")
		expect.Equal(t, "requests", res.requests, 0)

		time.AfterFunc(time.Second, func() { _ = otherRun.Close() })
		r.sync().expect(t, exitOK, "1 created")
	})
}
