package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
)

// wordStream is a product that sends a line, waits for wait to return, and reports 30 words.
func wordStream(t *testing.T, wait func(*http.Request)) string {
	return strings.Replace(byTheWord(proxied(t, "words", 1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "Forum-Units")
		fmt.Fprintln(w, "first")
		assert.NoError(t, http.NewResponseController(w).Flush())
		wait(r)
		w.Header().Set("Forum-Units", "30")
	})), `"max_units": 100`, `"max_units": 40`, 1)
}

// stream begins a call, and returns its body after the first line.
func (n *node) stream(secret, path string) io.ReadCloser {
	n.t.Helper()
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, n.Gate.URL+path, nil)
	require.NoError(n.t, err)
	request.Header.Set("Authorization", "Bearer "+secret)
	response, err := apitest.HTTP.Do(request)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { response.Body.Close() })
	_, err = bufio.NewReader(response.Body).ReadString('\n')
	require.NoError(n.t, err)
	return response.Body
}

func TestStreamsOnThreeNodesOverspendByOneCallAtMost(t *testing.T) {
	t.Parallel()
	var began atomic.Int64
	full := make(chan struct{})
	d := newDeployment(t, catalogue(t, wordStream(t, func(*http.Request) {
		// That many reserve the whole balance.
		if began.Add(1) == 25 {
			close(full)
		}
		<-full
	})))
	nodes := []*node{d.node().start(), d.node("ROLES=gate").start(), d.node("ROLES=gate").start()}
	a := nodes[0].signUp()

	var callers sync.WaitGroup
	for i := range 150 {
		callers.Go(func() {
			for nodes[i%3].Gate.As(a.Key.Secret).Get("/v1/words/say").Status == http.StatusTooManyRequests {
				continue
			}
		})
	}
	callers.Wait()
	assert.Equal(t, apitypes.Balance{Granted: 1000, Remaining: -20}, a.Balance())
	nodes[0].run("audit")
}

func TestSIGTERMChargesStreamsForWhatIsKnown(t *testing.T) {
	t.Parallel()
	stopping := make(chan struct{})
	n := newDeployment(t, "STOP_SECONDS=2", catalogue(t, wordStream(t, func(r *http.Request) {
		if r.URL.Path == "/endless" {
			<-r.Context().Done()
		}
		<-stopping
	}))).node().start()
	var balances []func() apitypes.Balance
	for _, path := range []string{"/v1/words/short", "/v1/words/endless"} {
		stays, leaves := n.signUp(), n.signUp()
		n.stream(stays.Key.Secret, path)
		require.NoError(t, n.stream(leaves.Key.Secret, path).Close())
		balances = append(balances, stays.Balance, leaves.Balance)
	}

	require.NoError(t, n.process.Process.Signal(syscall.SIGTERM))
	require.Eventually(t, func() bool {
		_, err := n.Gate.Try(http.MethodGet, "/healthz", "")
		return err != nil
	}, patience, 20*time.Millisecond)
	close(stopping)
	require.NoError(t, receive(t, n.exited))

	n.start()
	for i, charged := range []int64{30, 30, 1, 40} {
		assert.Equal(t, apitypes.Balance{Granted: 1000, Remaining: 1000 - charged}, balances[i](), i)
	}
	n.run("audit")
}

func TestReadOnlyDatabaseStopsTheGate(t *testing.T) {
	t.Parallel()
	var forwarded atomic.Int64
	d := newDeployment(t, catalogue(t, proxied(t, "weather", 1, func(http.ResponseWriter, *http.Request) { forwarded.Add(1) })))
	n, admin := d.node().start(), testdb.Open(t, d.DatabaseURL+"&pool_max_conns=1")
	agent := n.Gate.As(n.signUp().Key.Secret)
	agent.Get("/v1/weather/x").Want(http.StatusOK)

	setReadOnly := func(on bool) {
		_, err := admin.Exec(t.Context(), fmt.Sprintf(`
			ALTER DATABASE %s SET default_transaction_read_only = %t;
			SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`,
			admin.Config().ConnConfig.Database, on))
		require.NoError(t, err)
	}
	setReadOnly(true)
	require.Eventually(t, func() bool { return n.Ops.Get("/readyz").Status == http.StatusServiceUnavailable }, patience, 10*time.Millisecond)
	// By then no balance that was read before is still trusted.
	time.Sleep(time.Second)
	agent.Get("/v1/weather/x").WantError(envelope.Unavailable)
	assert.EqualValues(t, 1, forwarded.Load())

	setReadOnly(false)
	n.await()
	assert.Equal(t, "998", agent.Get("/v1/weather/x").Want(http.StatusOK).Header.Get("Forum-Credits-Remaining"))
}
