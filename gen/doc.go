// Package gen holds Sursa's request and reply types, generated from openapi.yaml.
// Use them through their aliases in package sursa.
package gen

//go:generate go tool -modfile=../tools/go.mod oapi-codegen -config oapi-codegen.yaml openapi.yaml
