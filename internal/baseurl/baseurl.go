// Package baseurl reads an API's address, and says which URLs are under it.
package baseurl

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sursa-go/sursa/internal/headers"
)

// Address is where an API's requests go.
type Address struct {
	scheme, host string
	path         string // escaped, without the prefix or a final "/"
	text         string // the three fields above, joined
	endpoint     string // the path as it was given, with any final "/"
	prefix       string // what every route starts with, such as "/v1"
}

// Parse reads a base URL, which may end in the routes' prefix. An error
// calls the URL by name and never repeats it, since it may hold a password.
func Parse(name, text, prefix string) (Address, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return Address{}, fmt.Errorf("%s is not an http or https address: write it as https://host or https://host:port/path", name)
	case u.User != nil:
		return Address{}, fmt.Errorf("%s has a user or password: remove it, and use WithAPIKey", name)
	case strings.ContainsAny(text, "?#"):
		return Address{}, fmt.Errorf("%s has a query or fragment: remove it", name)
	}
	path := strings.TrimRight(strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), prefix), "/")
	return Address{scheme: u.Scheme, host: u.Host, path: path, text: u.Scheme + "://" + u.Host + path, endpoint: u.EscapedPath(), prefix: prefix}, nil
}

// String returns the address without the routes' prefix.
func (a Address) String() string { return a.text }

// Canonical is the same for every spelling of one address. Users store its hash
// as a key scope, so its form must never change.
func (a Address) Canonical() string {
	return a.scheme + "://" + canonicalHost(a.scheme, a.host) + a.path
}

func canonicalHost(scheme, host string) string {
	defaultPort := ":443"
	if scheme == "http" {
		defaultPort = ":80"
	}
	return strings.TrimSuffix(strings.ToLower(host), defaultPort)
}

// Join adds an escaped path and query. With no prefix, the path "" is the address itself. It
// does not use url.JoinPath, which
// resolves dot segments and drops a path that has a stray "%".
func (a Address) Join(path, query string) (url.URL, error) {
	whole := a.path + path
	if path == "" && a.prefix == "" {
		whole = a.endpoint
	} else if rest, ok := strings.CutPrefix(path, a.prefix); !ok || !strings.HasPrefix(rest, "/") {
		return url.URL{}, fmt.Errorf("the path must start with %q", a.prefix+"/")
	}
	if hasDotSegment(path) {
		return url.URL{}, errors.New(`the path has a "." or ".." segment, which names another route: check the IDs in it`)
	}
	if strings.Contains(path, "//") {
		return url.URL{}, errors.New("the path has an empty segment: check the IDs in it")
	}
	if !headers.IsVisibleASCII(query) || strings.Contains(query, "#") {
		return url.URL{}, errors.New("the query is not escaped: build it with url.Values")
	}

	u := url.URL{Scheme: a.scheme, Host: a.host, RawPath: whole, RawQuery: query}
	// EscapedPath gives RawPath back only if that is a valid escaping of Path.
	if u.Path, _ = url.PathUnescape(u.RawPath); u.EscapedPath() != u.RawPath {
		return url.URL{}, errors.New("the path is not escaped: pass each ID in it through url.PathEscape")
	}
	return u, nil
}

func hasDotSegment(path string) bool {
	if !strings.Contains(path, ".") && !strings.Contains(path, "%2") {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if text, _ := url.PathUnescape(segment); text == "." || text == ".." {
			return true
		}
	}
	return false
}

// Route returns the escaped path of u below the address, and whether u is one of the API's routes.
func (a Address) Route(u *url.URL) (path string, ok bool) {
	if u.Scheme != a.scheme || u.Opaque != "" || u.Host != a.host && canonicalHost(u.Scheme, u.Host) != canonicalHost(a.scheme, a.host) {
		return "", false
	}
	path, underAddress := strings.CutPrefix(u.EscapedPath(), a.path)
	rest, underPrefix := strings.CutPrefix(path, a.prefix)
	return cmp.Or(path, "/"), underAddress && underPrefix && (rest == "" || rest[0] == '/')
}

// Origin returns a URL's scheme and host, in the form that Canonical gives them.
func Origin(u *url.URL) string { return u.Scheme + "://" + canonicalHost(u.Scheme, u.Host) }

// WithoutSecrets returns a URL without its user, query and fragment, which may hold a password or a signature.
func WithoutSecrets(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
