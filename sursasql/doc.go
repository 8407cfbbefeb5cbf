// Package sursasql keeps a [sursa.Journal] in SQLite or PostgreSQL.
//
// It links no driver. Package [github.com/sursa-go/sursa/sursasql/sqlite] opens an embedded
// database, which suits one machine. For several, pass your own *sql.DB on PostgreSQL.
package sursasql
