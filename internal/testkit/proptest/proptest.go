// Package proptest runs property tests from a fixed seed, so that a failure is
// the change's doing and not the day's. -rapid.seed chooses another.
package proptest

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Check is [rapid.Check], seeded.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
