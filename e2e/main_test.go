// Package e2e tests the built binary as its users meet it: real processes, a real
// database, mail server and payment sandbox, and nothing but HTTP and commands.
package e2e

import (
	"context"
	"errors"
	"flag"
	"os"
	"runtime"
	"strconv"
	"testing"

	"forum.bot/forum/internal/testkit/forumdtest"
	"forum.bot/forum/internal/testkit/testdb"
)

// binary is forumd, built for this run.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "forum-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary, err = forumdtest.Build(context.Background(), dir)
	}
	if err := errors.Join(err, overlapWaits()); err != nil {
		panic(err)
	}
	testdb.Main(m)
}

// overlapWaits runs more tests at once than a small machine has processors, because much of
// their time goes on waiting for a node to stop. Tagged suites measure time, and are left alone.
func overlapWaits() error {
	if forumdtest.BuildSetting("-tags") != "" {
		return nil
	}
	return flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 5)))
}
