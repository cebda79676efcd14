package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"forum.bot/forum/client"
	"forum.bot/forum/internal/localpg"
	"forum.bot/forum/internal/testkit/forumdtest"
)

// The tests and the examples share one forumd dev. It sells "weather" through the proxy
// at 400 credits, and "rows" by the meter at 2.
var apiURL, gateURL, serviceToken string

func TestMain(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// weather answers with the status that a request asks for.
func weather(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	_, _ = fmt.Sscan(r.URL.Query().Get("status"), &status) // Most ask for none.
	w.WriteHeader(status)
}

func run(ctx context.Context, m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "forum-client-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	upstream := httptest.NewServer(http.HandlerFunc(weather))
	defer upstream.Close()
	binary, err := forumdtest.Build(ctx, dir)
	if err != nil {
		return err
	}
	records := filepath.Join(dir, "contracts", "catalogue")
	const record = `{"slug": %q, "title": "Test", "status": "active", "pricing": {"unit": "call", "credits": %d}, %s}`
	err = errors.Join(os.MkdirAll(records, 0o700),
		os.WriteFile(filepath.Join(records, "weather.json"), fmt.Appendf(nil, record, "weather", 400, `"fulfillment": "proxy", "upstream": {"url": "`+upstream.URL+`"}`), 0o600),
		os.WriteFile(filepath.Join(records, "rows.json"), fmt.Appendf(nil, record, "rows", 2, `"fulfillment": "metered"`), 0o600))
	if err != nil {
		return err
	}

	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "FORUM_DATA=" + filepath.Join(dir, "data"), "FORUM_CONTRACTS_DIR=" + filepath.Dir(records)}
	for name, url := range map[string]*string{"API": &apiURL, "GATE": &gateURL, "SITE": new(string), "BOARD": new(string), "OPS": new(string)} {
		socket, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		*url, env = "http://"+socket.Addr().String(), append(env, "FORUM_"+name+"_ADDR="+socket.Addr().String())
		socket.Close()
	}
	forumd := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, binary, args...)
		cmd.Env, cmd.Stderr, cmd.SysProcAttr = env, os.Stderr, new(syscall.SysProcAttr)
		localpg.DieWithParent(cmd.SysProcAttr)
		return cmd
	}
	server := forumd("dev", "--log-level", "error")
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(syscall.SIGTERM), server.Wait()) }()

	// The client waits by itself for a server that is starting.
	if _, err := (&client.Client{URL: apiURL}).Terms(ctx); err != nil {
		return err
	}
	token, err := forumd("product", "token", "rows").Output()
	if serviceToken = string(token); err == nil {
		m.Run() // Its result becomes the exit status when TestMain returns.
	}
	return err
}

// newKey returns the key of a new account, which has 1,000 credits.
func newKey() string {
	ctx, forum := context.Background(), &client.Client{URL: apiURL}
	terms, err := forum.Terms(ctx)
	if err != nil {
		panic(err)
	}
	welcome, err := forum.SignUp(ctx, strings.ToLower(rand.Text())+"@example.com", terms.Version)
	if err != nil {
		panic(err)
	}
	return welcome.Key.Secret
}
