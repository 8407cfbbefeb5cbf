// Package scenarios_test tests behaviour that spans several files of the root package, such as pacing
// and outages. It uses only the public API, and has one topic in each file.
package scenarios_test
