// Package localpg runs a private PostgreSQL for development and tests.
//
// The server listens on loopback behind a random password. One process owns a
// data folder at a time, and the next owner starts whatever became of the last.
package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// startTimeout allows for the recovery that follows a crash.
const startTimeout = 2 * time.Minute

// Server is a running PostgreSQL.
type Server struct {
	// Port is on 127.0.0.1.
	Port int

	password string
	folder   *folder
	process  *exec.Cmd
	exited   chan struct{}
}

// Start runs a server on the data in dir, creating both if need be. Each
// setting is a name=value for postgresql.conf, and may choose the port.
func Start(ctx context.Context, dir string, settings ...string) (_ *Server, err error) {
	folder, err := openFolder(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("private PostgreSQL: %w", err)
	}
	s := &Server{folder: folder, exited: make(chan struct{})}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("private PostgreSQL: %w", err), s.Stop())
		}
	}()
	if err := s.initialise(ctx); err != nil {
		return nil, err
	}
	if err := s.launch(ctx, settings); err != nil {
		return nil, err
	}
	return s, s.awaitReady(ctx)
}

// URL returns the connection string for one of the server's databases. The
// database "postgres" always exists.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://forum:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.Port, database)
}

// BinDir returns the folder that the server's programs are in.
func (s *Server) BinDir() string { return s.folder.bin.dir }

// Stop shuts the server down cleanly and gives up the folder.
func (s *Server) Stop() error { return s.end(syscall.SIGINT) }

// Crash ends the server at once, with no checkpoint, and gives up the folder.
func (s *Server) Crash() error { return s.end(syscall.SIGQUIT) }

func (s *Server) end(signal syscall.Signal) error {
	if s.process != nil {
		_ = s.process.Process.Signal(signal) // It fails only if the server is gone already.
		<-s.exited
	}
	return s.folder.close()
}

// initialise makes the cluster under another name and then renames it, so that
// an interrupted first start leaves nothing half made.
func (s *Server) initialise(ctx context.Context) error {
	f := s.folder
	if _, err := os.Stat(f.path("data")); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.RemoveAll(f.path("new")), f.write("password", rand.Text())); err != nil {
			return err
		}
		initdb := f.command(ctx, "initdb", "--pgdata", f.childPath("new"), "--username", "forum", "--pwfile", f.childPath("password"),
			"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
		if output, err := initdb.CombinedOutput(); err != nil {
			return fmt.Errorf("initdb: %w\n%s", err, output)
		}
		if err := os.Rename(f.path("new"), f.path("data")); err != nil {
			return err
		}
	}
	password, err := os.ReadFile(f.path("password"))
	s.password = string(password)
	return err
}

func (s *Server) launch(ctx context.Context, settings []string) (err error) {
	if s.Port, err = freePort(ctx); err != nil {
		return err
	}
	args := []string{"-D", s.folder.childPath("data"), "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", ""}
	for _, setting := range settings {
		_, _ = fmt.Sscanf(setting, "port=%d", &s.Port) // Most settings are not the port.
		args = append(args, "-c", setting)
	}
	log, err := os.Create(s.folder.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()

	process := s.folder.command(context.WithoutCancel(ctx), "postgres", args...)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	go func() {
		_ = process.Wait() // The log says more than the exit status.
		close(s.exited)
	}()
	return nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.URL("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-s.exited:
			log, err := os.ReadFile(s.folder.path("log"))
			return errors.Join(fmt.Errorf("the server stopped:\n%s", log), err)
		case <-ctx.Done():
			return err
		}
	}
}

// freePort returns a loopback port on which nothing listens just now.
func freePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	addr, _ := listener.Addr().(*net.TCPAddr)
	return addr.Port, listener.Close()
}
