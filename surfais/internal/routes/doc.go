// Package routes has a function for each operation in Surfais's openapi.yaml,
// which returns the operation's method and path. It is generated as Sursa's is.
package routes

//go:generate go tool -modfile=../../../tools/go.mod oapi-codegen -config ../../../internal/routes/oapi-codegen.yaml ../../gen/openapi.yaml
