// Package e2e tests the built binary as its users meet it: real processes, a real
// database, mail server and payment sandbox, and nothing but HTTP and commands.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"forum.bot/forum/internal/testkit/testdb"
)

// binary is forumd, built for this run.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "forum-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "forumd")
		err = build(context.Background())
	}
	if err != nil {
		panic(err)
	}
	testdb.Main(m)
}

// build uses the race detector if the tests do, and shares their compiled packages.
func build(ctx context.Context) error {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	output, err := exec.CommandContext(ctx, "go", "build", "-pgo=off", fmt.Sprint("-race=", race), "-o", binary, "../cmd/forumd").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
