package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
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
	got, err := download(ctx, root)
	if err != nil {
		return binaries{}, fmt.Errorf("none is installed, and none could be fetched: %w\n"+
			"Install PostgreSQL 15 or newer, so that pg_config or initdb is on PATH", err)
	}
	if root {
		if err := filepath.WalkDir(rootCache, shareWithAll); err != nil {
			return binaries{}, errors.Join(err, got.Release())
		}
	}
	return binaries{dir: filepath.Join(got.Dir, "bin"), release: got.Release}, nil
}

// download returns the cached binaries, or says why the start is slow and fetches them.
func download(ctx context.Context, root bool) (*embedded.Installation, error) {
	request := embedded.BinaryRequest{Version: embedded.V17, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	provider := embedded.DownloadProvider{Offline: true}
	if root {
		provider.CacheDir = rootCache
	}
	if cached, err := provider.Acquire(ctx, request); err == nil {
		return cached, nil
	}
	slog.WarnContext(ctx, "PostgreSQL is not installed, so it is being downloaded, this once", "version", request.Version)
	provider.Offline = false
	return provider.Acquire(ctx, request)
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
