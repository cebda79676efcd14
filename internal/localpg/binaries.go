package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

// rootCache takes the download when we are root, since nobody cannot enter root's home.
const rootCache = "/var/cache/forum-postgres"

// binaries is a folder that holds initdb and postgres.
type binaries struct {
	dir     string
	release func() error
}

// installedBinDir returns the folder of the installed PostgreSQL server's
// programs, or "" if there is none.
func installedBinDir(ctx context.Context) string {
	// pg_config also comes with the client library, without a server.
	if output, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		if initdb, err := exec.LookPath(filepath.Join(strings.TrimSpace(string(output)), "initdb")); err == nil {
			return filepath.Dir(initdb)
		}
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		if initdb, err = filepath.EvalSymlinks(initdb); err == nil {
			return filepath.Dir(initdb)
		}
	}
	return ""
}

func findBinaries(ctx context.Context, root bool) (binaries, error) {
	if dir := installedBinDir(ctx); dir != "" {
		return binaries{dir: dir}, nil
	}
	var provider embedded.DownloadProvider
	if root {
		provider.CacheDir = rootCache
	}
	got, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: embedded.V17, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return binaries{}, fmt.Errorf("PostgreSQL is not installed (neither pg_config nor PATH leads to initdb) and could not be downloaded: %w", err)
	}
	if root {
		if err := filepath.WalkDir(rootCache, shareWithAll); err != nil {
			return binaries{}, errors.Join(err, got.Release())
		}
	}
	return binaries{dir: filepath.Join(got.Dir, "bin"), release: got.Release}, nil
}

// shareWithAll lets everyone read and run what its owner can.
func shareWithAll(path string, entry fs.DirEntry, err error) error {
	if err != nil || entry.Type() == fs.ModeSymlink {
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	owner := info.Mode().Perm() & 0o500
	return os.Chmod(path, info.Mode().Perm()|owner>>3|owner>>6) //nolint:gosec // Only root can write in this tree.
}
