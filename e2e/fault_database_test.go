//go:build faults

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/localpg"
	"forum.bot/forum/internal/testkit/testdb"
)

// cluster is a PostgreSQL of the test's own, which keeps its port across restarts.
type cluster struct {
	*localpg.Server
	t         *testing.T
	dir, port string
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	_, port, err := net.SplitHostPort(freeAddr(t))
	require.NoError(t, err)
	c := &cluster{t: t, dir: filepath.Join(t.TempDir(), "postgres"), port: port}
	t.Cleanup(func() {
		if c.Server != nil {
			assert.NoError(t, c.Crash())
		}
	})
	return c
}

func (c *cluster) start(settings ...string) *cluster {
	c.t.Helper()
	var err error
	// A crash of the server alone loses nothing that the kernel has been given.
	c.Server, err = localpg.Start(c.t.Context(), c.dir, append(settings, "port="+c.port, "fsync=off")...)
	require.NoError(c.t, err)
	return c
}

func (c *cluster) url() string { return c.URL("postgres") }

// holds reports whether a query of one boolean is true.
func (c *cluster) holds(sql string) (answer bool) {
	conn, err := pgx.Connect(c.t.Context(), c.url())
	require.NoError(c.t, err)
	defer conn.Close(c.t.Context())
	require.NoError(c.t, conn.QueryRow(c.t.Context(), sql).Scan(&answer))
	return answer
}

// startPair returns a primary and its synchronous standby.
func startPair(t *testing.T) (primary, standby *cluster) {
	t.Helper()
	primary, standby = newCluster(t).start(), newCluster(t)
	require.NoError(t, primary.Stop())
	runProgram(t, "", "cp", "-a", primary.dir, standby.dir)
	require.NoError(t, os.WriteFile(filepath.Join(standby.dir, "data", "standby.signal"), nil, 0o644))
	primary.start("synchronous_standby_names=standby")
	standby.start("primary_conninfo="+primary.url(), "cluster_name=standby")
	require.Eventually(t, func() bool {
		return primary.holds(`SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
	}, patience, 200*time.Millisecond)
	return primary, standby
}

// eitherOf returns a URL with the hosts of two.
func eitherOf(t *testing.T, first, second string) string {
	t.Helper()
	a, b := parseURL(t, first), parseURL(t, second)
	return strings.Replace(first, a.Host, a.Host+","+b.Host, 1)
}

func parseURL(t *testing.T, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	require.NoError(t, err)
	return parsed
}

// runProgram feeds input to a program that must succeed.
func runProgram(t *testing.T, input, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestFaultDatabaseRestarts(t *testing.T) {
	t.Parallel()
	database := newCluster(t).start()
	l := startLoad(t, database.url())
	for _, end := range []func(*localpg.Server) error{(*localpg.Server).Stop, (*localpg.Server).Crash} {
		require.NoError(t, end(database.Server))
		l.awaitFailures()
		l.pair[0].Ops.Get("/readyz").Want(http.StatusServiceUnavailable)
		database.start()
		l.awaitRecovery(time.Now())
	}
	l.check()
}

func TestFaultPrimaryIsKilled(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t)
	l := startLoad(t, eitherOf(t, primary.url(), standby.url()))
	require.NoError(t, primary.Crash())
	l.awaitFailures()
	require.True(t, standby.holds(`SELECT pg_promote()`))
	l.awaitRecovery(time.Now())
	l.check()
}

// A host that loses its power refuses nothing and closes nothing.
func TestFaultPrimaryGoesSilent(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t)
	link := testdb.NewLink(t, primary.url())
	l := startLoad(t, eitherOf(t, link.URL, standby.url()))
	link.SetSilent(true)
	silenced := time.Now()
	require.NoError(t, primary.Crash())
	require.True(t, standby.holds(`SELECT pg_promote()`))
	l.awaitRecovery(silenced)
	l.check()
}

func TestFaultThroughPgBouncer(t *testing.T) {
	t.Parallel()
	database := newCluster(t).start()
	bouncer, bouncerURL := newPgBouncer(t, database.url())
	bouncer.start()
	l := startLoad(t, bouncerURL)
	assert.Zero(t, l.retries.Load(), "requests failed with no fault")
	for _, n := range l.pair {
		assert.NotContains(t, n.log(), `"level":"ERROR"`)
	}

	bouncer.kill()
	l.awaitFailures()
	bouncer.start()
	l.awaitRecovery(time.Now())

	require.NoError(t, database.Crash())
	l.awaitFailures()
	database.start()
	l.awaitRecovery(time.Now())
	l.check()
}

// newPgBouncer pools transactions over fewer connections than the nodes open, so
// that each of theirs keeps meeting a different session.
func newPgBouncer(t *testing.T, databaseURL string) (_ *daemon, bouncerURL string) {
	t.Helper()
	target, addr := parseURL(t, databaseURL), freeAddr(t)
	password, _ := target.User.Password()
	d := newDaemon(t, addr, "pgbouncer", "pgbouncer.ini")
	d.write("users", fmt.Sprintf("%q %q\n", target.User.Username(), password))
	d.write("pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 6
server_round_robin = 1
server_login_retry = 1
`, target.Hostname(), target.Port(), strings.TrimPrefix(addr, "127.0.0.1:")))
	return d, strings.Replace(databaseURL, target.Host, addr, 1)
}

func TestFaultDumpIsRestored(t *testing.T) {
	t.Parallel()
	l := startLoad(t, testdb.URL(t))
	restore := func() *node {
		restored := testdb.EmptyURL(t)
		runProgram(t, pgDump(t, l.DatabaseURL), filepath.Join(testdb.BinDir(), "psql"), "--set=ON_ERROR_STOP=1", "--single-transaction", restored)
		return l.node("DATABASE_URL=" + restored)
	}
	// A dump is one snapshot, so its books agree even if it was taken under load.
	restore().run("audit")

	l.check()
	n := restore().start()
	l.checkOn(n)
	c := l.customers()[0]
	before := c.Balance().Remaining
	n.Gate.As(c.successor.Secret).Get("/v1/echo/hi").Want(http.StatusOK)
	assert.Equal(t, before-proxyPrice, c.Balance().Remaining)
	l.visit(n)
	n.run("audit")
}
