//go:build unix

package interop_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/interop/internal/servers"
	"github.com/sursa-go/sursa/protocols"
)

type giteaServer struct{ servers.Gitea }

// client is made for each call, since Gitea's takes its context once. Given no version, it does not ask for one.
func (s giteaServer) client(ctx context.Context, t *testing.T, url string, via *http.Client) *gitea.Client {
	client, err := gitea.NewClient(url, gitea.SetToken(s.Token), gitea.SetHTTPClient(via), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	noError(t, err)
	return client
}

func (s giteaServer) direct(t *testing.T) *gitea.Client {
	return s.client(t.Context(), t, "http://"+s.Addr, plainClient())
}

func (s giteaServer) newRepository(t *testing.T) string {
	repository, _, err := s.direct(t).CreateRepo(gitea.CreateRepoOption{Name: rand.Text()})
	noError(t, err)
	return repository.Name
}

func (s giteaServer) newIssue(t *testing.T, repository string) int64 {
	issue, _, err := s.direct(t).CreateIssue(s.User, repository, gitea.CreateIssueOption{Title: "untouched"})
	noError(t, err)
	return issue.Index
}

// block makes one issue depend on another. Gitea's client leaves out the owner and the repository, which the server needs.
func (s giteaServer) block(t *testing.T, repository string, issue, blocker int64) {
	client, err := sursa.NewClient(sursa.WithProtocol(protocols.NoKeys("http://"+s.Addr)), sursa.WithAPIKey(s.Token))
	noError(t, err)
	path := fmt.Sprintf("/api/v1/repos/%s/%s/issues/%d/dependencies", s.User, repository, issue)
	noError(t, client.Do(t.Context(), "POST", path, map[string]any{"owner": s.User, "repo": repository, "index": blocker}, nil))
}

func (s giteaServer) openTitles(t *testing.T, repository string) (titles []string) {
	issues, _, err := s.direct(t).ListRepoIssues(s.User, repository, gitea.ListIssueOption{State: gitea.StateOpen, ListOptions: gitea.ListOptions{PageSize: 50}})
	noError(t, err)
	for _, issue := range issues {
		titles = append(titles, issue.Title)
	}
	return titles
}

func TestGitea(t *testing.T) {
	s := giteaServer{servers.StartGitea(t)}
	t.Run("a create whose reply is lost is not repeated", s.testLostReply)
	t.Run("a half-saved edit is unknown", s.testHalfSavedEdit)
}

func (s giteaServer) testLostReply(t *testing.T) {
	const writes = 10
	besideControl(t, tally{stored: writes, unknown: writes / 2}, tally{stored: writes, wrong: writes / 2}, func(app application) tally {
		url, repository := startFaultyProxy(t, s.Addr, everyOtherReplyLost), s.newRepository(t)
		via, told := app.connect(t, url), make([]sursa.Outcome, writes)
		for i := range told {
			told[i] = app.write(t.Context(), func(ctx context.Context) error {
				_, _, err := s.client(ctx, t, url, via).CreateIssue(s.User, repository, gitea.CreateIssueOption{Title: ref(i)})
				return err
			})
		}
		return tallyOf(told, s.openTitles(t, repository))
	})
}

// Each edit renames an issue and closes it. Gitea saves the title, finds that another issue blocks this one, and answers 412.
func (s giteaServer) testHalfSavedEdit(t *testing.T) {
	const writes = 10
	besideControl(t, tally{stored: writes, unknown: writes}, tally{stored: writes, wrong: writes}, func(app application) tally {
		url, repository := "http://"+s.Addr, s.newRepository(t)
		via, blocker, told := app.connect(t, url), s.newIssue(t, repository), make([]sursa.Outcome, writes)
		for i := range told {
			issue := s.newIssue(t, repository)
			s.block(t, repository, issue, blocker)
			var resp *gitea.Response
			told[i] = app.write(t.Context(), func(ctx context.Context) (err error) {
				_, resp, err = s.client(ctx, t, url, via).EditIssue(s.User, repository, issue, gitea.EditIssueOption{Title: ref(i), State: new(gitea.StateClosed)})
				return err
			})
			if resp == nil {
				t.Fatal("Gitea's client did not get the reply")
			}
			expect.Equal(t, "status", resp.StatusCode, http.StatusPreconditionFailed)
		}
		return tallyOf(told, s.openTitles(t, repository))
	})
}
