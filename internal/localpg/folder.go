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
	"syscall"
	"time"
)

// nobody runs PostgreSQL when we are root, which PostgreSQL refuses to be.
var nobody = syscall.Credential{Uid: 65534, Gid: 65534}

// folder is a data folder that this process owns.
//
// It has two locks. This process alone holds the one on owner. Every PostgreSQL
// process inherits the one on handle, which therefore tells for certain whether
// any is left, as a process id that may have been reused cannot.
type folder struct {
	dir    string
	bin    binaries
	root   bool
	owner  *os.File
	handle *os.File
}

func openFolder(ctx context.Context, dir string) (_ *folder, err error) {
	f := &folder{root: os.Geteuid() == 0}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.close())
		}
	}()
	if f.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return nil, err
	}
	if f.owner, err = os.Create(f.path("owner.lock")); err != nil {
		return nil, err
	}
	if !tryLock(f.owner) {
		return nil, fmt.Errorf("%s is in use by another process", dir)
	}
	if f.handle, err = os.Open(f.dir); err != nil {
		return nil, err
	}
	if f.bin, err = findBinaries(ctx, f.root); err != nil {
		return nil, err
	}
	return f, errors.Join(f.handOver(f.dir), f.evictOrphan(ctx))
}

func tryLock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

// evictOrphan stops a server that outlived the folder's last owner.
func (f *folder) evictOrphan(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	pidFile := f.path("data/postmaster.pid")
	for signalled := false; !tryLock(f.handle); signalled = true {
		if text, err := os.ReadFile(pidFile); err == nil && !signalled {
			var pid int
			if _, err := fmt.Sscan(string(text), &pid); err == nil && pid > 1 {
				_ = syscall.Kill(pid, syscall.SIGINT) // It may be on its way out already.
			}
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("an earlier server on %s does not stop: %w", f.dir, ctx.Err())
		}
	}
	if err := os.Remove(pidFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// childPath is path as PostgreSQL must spell it. As nobody it may be unable to
// enter the folder's parents, such as /root, so on Linux it goes through the handle.
func (f *folder) childPath(name string) string {
	if f.root && runtime.GOOS == "linux" {
		return filepath.Join("/proc/self/fd/3", name)
	}
	return f.path(name)
}

func (f *folder) write(name, content string) error {
	return errors.Join(os.WriteFile(f.path(name), []byte(content), 0o600), f.handOver(f.path(name)))
}

func (f *folder) handOver(path string) error {
	if !f.root {
		return nil
	}
	return os.Chown(path, int(nobody.Uid), int(nobody.Gid))
}

// command prepares a PostgreSQL program. It gets a process group of its own, so
// that Ctrl-C reaches us alone and the database outlasts the last request.
func (f *folder) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(f.bin.dir, program), args...) //nolint:gosec // Our own arguments.
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{f.handle}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if f.root {
		cmd.SysProcAttr.Credential = &nobody
	}
	DieWithParent(cmd.SysProcAttr)
	return cmd
}

func (f *folder) close() error {
	// Either file may be nil or closed, and neither has been written to.
	_, _ = f.handle.Close(), f.owner.Close()
	if f.bin.release != nil {
		return f.bin.release()
	}
	return nil
}
