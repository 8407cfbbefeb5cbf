// Package routes has a function for each operation in Sursa's openapi.yaml, which
// returns the operation's method, path and query.
//
// oapi-codegen's runtime escapes the parameters. For a query it follows its global
// DefaultQueryEncoder, which a program may replace. Only reads have a query, so
// that never changes a request that is sent under an idempotency key.
package routes

//go:generate go tool -modfile=../../tools/go.mod oapi-codegen -config oapi-codegen.yaml ../../gen/openapi.yaml
