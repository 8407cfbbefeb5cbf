// Package soak has only tests. Two real processes mirror the records of three accounts while
// those records change and things go wrong. At the end, each tenant's cards must equal its records,
// and no other card may have been touched.
//
// A later edit would hide a stale write. So a record whose request is delayed changes once more at
// that moment, and is then left alone.
//
// SURSA_LONG=1 adds the run of full size, and SURSA_SEED picks other edits and faults. The tests
// restart PostgreSQL, so they start a server of their own from the programs in POSTGRES_BIN.
package soak
