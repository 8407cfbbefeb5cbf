// Package crash has only tests. They run a job of three writes in real processes that share a
// journal, kill, freeze and race those processes, and count what the server saved.
//
// One process runs many jobs and stops each at a different point, so that one signal and one wait
// for a lease cover every point. With SURSA_LONG=1, processes are also killed at random moments.
package crash
