// Package forumdtest builds forumd for the tests that run it as a process.
package forumdtest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
)

// Build puts forumd in a folder, and returns its path. It uses the race detector if the
// tests do, and so shares their compiled packages. It leaves out a debugger's tables,
// which are slow to link.
func Build(ctx context.Context, dir string) (binary string, _ error) {
	binary = filepath.Join(dir, "forumd")
	race := fmt.Sprint("-race=", BuildSetting("-race") == "true")
	output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-w", race, "-o", binary, "forum.bot/forum/cmd/forumd").CombinedOutput() //nolint:gosec // The folder is a test's own.
	if err != nil {
		return "", fmt.Errorf("build forumd: %w\n%s", err, output)
	}
	return binary, nil
}

// BuildSetting returns a flag that the running test was built with, such as "-tags".
func BuildSetting(key string) string {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}
