//go:build race

package sursariver_test

const raceDetector = true
