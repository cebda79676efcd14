//go:build faults

package e2e

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/localpg"
)

// daemon is another server that a deployment has, run in a folder of its own.
type daemon struct {
	t         *testing.T
	addr, dir string
	program   string
	args      []string
	user      *syscall.Credential
	process   *exec.Cmd
}

// newDaemon prepares a program that will listen on addr.
func newDaemon(t *testing.T, addr, program string, args ...string) *daemon {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		// Debian keeps PgBouncer off an ordinary user's PATH.
		path, err = exec.LookPath(filepath.Join("/usr/sbin", program))
	}
	require.NoError(t, err, "the fault suite needs %s", program)
	d := &daemon{t: t, addr: addr, dir: t.TempDir(), program: path, args: args}
	if os.Geteuid() == 0 {
		// PgBouncer refuses to be root, and would outlive the test if it changed user itself.
		const nobody = 65534
		d.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, errors.Join(os.Chmod(filepath.Dir(d.dir), 0o711), os.Chown(d.dir, nobody, nobody)))
	}
	t.Cleanup(func() {
		d.kill()
		if log := d.log(); t.Failed() {
			t.Logf("the end of %s's log:\n%s", program, log[max(0, len(log)-3000):])
		}
	})
	return d
}

func (d *daemon) write(name, content string) {
	d.t.Helper()
	require.NoError(d.t, os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o644))
}

func (d *daemon) start() {
	d.t.Helper()
	log, err := os.Create(filepath.Join(d.dir, "log"))
	require.NoError(d.t, err)
	defer log.Close()
	process := exec.CommandContext(d.t.Context(), d.program, d.args...)
	process.Dir, process.Env, process.Stdout, process.Stderr = d.dir, []string{"HOME=" + d.dir}, log, log
	process.SysProcAttr = &syscall.SysProcAttr{Credential: d.user}
	localpg.DieWithParent(process.SysProcAttr)
	require.NoError(d.t, process.Start())
	d.process = process
	require.Eventually(d.t, func() bool {
		conn, err := new(net.Dialer).DialContext(d.t.Context(), "tcp", d.addr)
		return err == nil && conn.Close() == nil
	}, patience, 20*time.Millisecond)
}

func (d *daemon) log() string {
	log, _ := os.ReadFile(filepath.Join(d.dir, "log")) // One that never started has none.
	return string(log)
}

func (d *daemon) kill() {
	if d.process != nil {
		_, _ = d.process.Process.Kill(), d.process.Wait() // It may have exited already.
	}
}
