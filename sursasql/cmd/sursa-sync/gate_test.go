package main

import (
	"testing"

	"github.com/sursa-go/sursa/sursatest"
)

func TestWhatAnEarlierRunQueuedGoesOnlyIfThisRunReadsTheFile(t *testing.T) {
	withRig(t, numbered(40), func(t *testing.T, r *rig) {
		r.Inject(sursatest.Fault{Status: 401, Times: 16})
		r.sync().expect(t, exitFailed, "40 left for the next run")

		first := r.folder
		r.folder = t.TempDir()
		r.write(files{"other.md": "other"})
		r.sync().expect(t, exitOK, "1 created")
		expectBodies(t, r.Fake, files{"other.md": "other"})

		r.folder = first
		r.sync().expect(t, exitOK, "40 created")
	})
}

func TestFileThatIsTakenAwayBeforeItWasSentIsNeverSent(t *testing.T) {
	withRig(t, files{"a.md": "a", "secret.md": "secret"}, func(t *testing.T, r *rig) {
		r.Inject(sursatest.Fault{Status: 403, Times: 2})
		r.sync().expect(t, exitFailed, "2 left for the next run")
		r.remove("secret.md")
		r.sync().expect(t, exitOK, "1 created")
		expectBodies(t, r.Fake, files{"a.md": "a"})
	})
}
