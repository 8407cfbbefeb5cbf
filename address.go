package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// baseURL is where a client's requests go.
type baseURL struct {
	scheme, host string
	path         string // escaped; without the protocol's prefix or a final "/"
	text         string // all three
}

// findBaseURL never repeats the address in an error, since it may hold a password.
func findBaseURL(given string, p *Protocol) (baseURL, error) {
	address := cmp.Or(given, os.Getenv(p.BaseURLEnv), p.BaseURL)
	if address == "" {
		return baseURL{}, errors.New("no address: set Protocol.BaseURL or use WithBaseURL")
	}
	what := "the base URL"
	if given == "" && address != p.BaseURL {
		what += " in $" + p.BaseURLEnv
	}

	u, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return baseURL{}, fmt.Errorf("%s is not an http or https address: write it as https://host or https://host:port/path", what)
	case u.User != nil:
		return baseURL{}, fmt.Errorf("%s has a user or password: remove it, and use WithAPIKey", what)
	case strings.ContainsAny(address, "?#"):
		return baseURL{}, fmt.Errorf("%s has a query or fragment: remove it", what)
	}
	path := strings.TrimRight(strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), p.PathPrefix), "/")
	return baseURL{scheme: u.Scheme, host: u.Host, path: path, text: u.Scheme + "://" + u.Host + path}, nil
}

// canonical is the same for every spelling of one address. Users store its hash, as KeyScope.
func (b baseURL) canonical() string {
	defaultPort := ":443"
	if b.scheme == "http" {
		defaultPort = ":80"
	}
	return b.scheme + "://" + strings.TrimSuffix(strings.ToLower(b.host), defaultPort) + b.path
}

// join adds an escaped path and query. It does not use url.JoinPath, which
// resolves dot segments and drops a path that has a stray "%".
func (b baseURL) join(prefix, path, query string) (url.URL, error) {
	if rest, ok := strings.CutPrefix(path, prefix); !ok || !strings.HasPrefix(rest, "/") {
		return url.URL{}, fmt.Errorf("the path must start with %q", prefix+"/")
	}
	for segment := range strings.SplitSeq(path, "/") {
		if text, _ := url.PathUnescape(segment); text == "." || text == ".." {
			return url.URL{}, errors.New(`the path has a "." or ".." segment, which names another route: check the IDs in it`)
		}
	}
	if strings.Contains(path, "//") {
		return url.URL{}, errors.New("the path has an empty segment: check the IDs in it")
	}
	if !isVisibleASCII(query) || strings.Contains(query, "#") {
		return url.URL{}, errors.New("the query is not escaped: build it with url.Values")
	}

	u := url.URL{Scheme: b.scheme, Host: b.host, RawPath: b.path + path, RawQuery: query}
	// EscapedPath gives RawPath back only if that is a valid escaping of Path.
	if u.Path, _ = url.PathUnescape(u.RawPath); u.EscapedPath() != u.RawPath {
		return url.URL{}, errors.New("the path is not escaped: pass each ID in it through url.PathEscape")
	}
	return u, nil
}
