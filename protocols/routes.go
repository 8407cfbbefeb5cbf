package protocols

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sursa-go/sursa"
)

// Routes returns a function for [sursa.Protocol.Keyed] or [sursa.Protocol.Repeatable]
// that matches patterns as [http.ServeMux] does, such as "PUT /v1/files/{name}". The paths
// start with the protocol's PathPrefix. With no pattern, the function matches nothing.
//
// A pattern that is not valid, names a host or conflicts with another is an error,
// which matches [sursa.ErrInvalidArgument].
func Routes(patterns ...string) (func(method, path string) bool, error) {
	mux := http.NewServeMux()
	for _, pattern := range patterns {
		if err := register(mux, pattern); err != nil {
			return nil, fmt.Errorf("protocols: %w: %w", sursa.ErrInvalidArgument, err)
		}
	}
	return func(method, path string) bool {
		unescaped, err := url.PathUnescape(path)
		// Handler also answers with a redirect, or a 404, which are not matches.
		handler, _ := mux.Handler(&http.Request{Method: method, URL: &url.URL{Path: cmp.Or(unescaped, "/"), RawPath: path}})
		return err == nil && handler == http.Handler(matched{})
	}, nil
}

type matched struct{ http.Handler }

func register(mux *http.ServeMux, pattern string) (err error) {
	defer func() {
		if problem := recover(); problem != nil { // which is how ServeMux reports one
			err = fmt.Errorf("the pattern %q cannot be used: %v", pattern, problem)
		}
	}()
	mux.Handle(pattern, matched{})
	if beforePath, _, _ := strings.Cut(pattern, "/"); beforePath != "" && beforePath == strings.TrimRight(beforePath, " \t") {
		return fmt.Errorf(`the pattern %q names a host: write it as "METHOD /path"`, pattern)
	}
	return nil
}

// putOrDelete is the Repeatable of an API that keeps HTTP's meaning of those methods.
func putOrDelete(method, _ string) bool {
	return method == http.MethodPut || method == http.MethodDelete
}
