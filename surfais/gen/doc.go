// Package gen holds Surfais's request and reply types, generated from openapi.yaml.
// Use them through their aliases in package surfais.
package gen

//go:generate go tool -modfile=../../tools/go.mod oapi-codegen -config ../../gen/oapi-codegen.yaml openapi.yaml
