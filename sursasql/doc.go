// Package sursasql keeps a [sursa.Journal], which makes a write once for a name, and a
// [Mirror], which keeps cards equal to your records, in SQLite or PostgreSQL.
//
// It links no driver. Package [github.com/sursa-go/sursa/sursasql/sqlite] opens an embedded
// database, which suits one machine. For several, pass your own *sql.DB on PostgreSQL.
package sursasql
