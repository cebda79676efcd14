// Package proptest runs property tests from a seed that is new each day, so that
// they keep finding new cases, and yet a day's runs agree. A test prints its seed,
// and -rapid.seed repeats one.
package proptest

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const seedFlag = "rapid.seed"

func init() {
	if err := flag.Set(seedFlag, time.Now().UTC().Format("20060102")); err != nil {
		panic(err)
	}
}

// Check is [rapid.Check], seeded.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	t.Logf("-%s=%s", seedFlag, flag.Lookup(seedFlag).Value)
	rapid.Check(t, property)
}
