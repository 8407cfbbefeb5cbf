// Package orders is a client as oapi-codegen makes it, with no changes.
package orders

//go:generate go tool -modfile=../../tools/go.mod oapi-codegen -generate types,client -package orders -o client.gen.go openapi.yaml
