package e2e

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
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
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/internal/testkit/testdb"
)

func answerOK(http.ResponseWriter, *http.Request) {}

func TestWallThenTopUpThenServed(t *testing.T) {
	t.Parallel()
	n := newDeployment(t, catalogue(t, proxied(t, "weather", 400, answerOK))).node().start()
	a := n.signUp()
	agent := n.Gate.As(a.Key.Secret)
	agent.Get("/v1/weather/today").Want(http.StatusOK)
	agent.Get("/v1/weather/today").Want(http.StatusOK)
	wall := agent.Get("/v1/weather/today").WantError(envelope.InsufficientCredits)
	n.Site.Get(wall.ActionURL).Want(http.StatusOK)

	n.pay(a.TopUp(1000))
	assert.Equal(t, "9800", agent.Get("/v1/weather/today").Want(http.StatusOK).Header.Get("Forum-Credits-Remaining"))
	n.run("audit")
}

// spender makes one account's calls, and knows which were surely charged.
type spender struct {
	platformtest.Account
	answered, inDoubt atomic.Int64
	// requestIDs has those of the calls that were answered.
	requestIDs sync.Map
}

// spendWhile calls the proxy and the meter from many goroutines for as long as
// trouble runs, then holds each account's charges against what its caller saw.
func spendWhile(d *deployment, n *node, trouble func(progress func())) {
	t, service := n.t, n.run("product", "token", "counter")
	spenders := make([]*spender, 4)
	for i := range spenders {
		spenders[i] = &spender{Account: n.signUp()}
		n.run("account", "grant", spenders[i].ID, "9999000", "--reference", "load")
	}
	var (
		callers  sync.WaitGroup
		stopping atomic.Bool
		gate     = apitest.Plain(t, n.Gate.URL)
	)
	for i := range 32 {
		callers.Go(func() {
			s := spenders[i%len(spenders)]
			client, path := gate.As(s.Key.Secret), "/v1/weather/today"
			if i >= 16 {
				client, path = gate.As(service), "/service/v1/meter"
			}
			for !stopping.Load() {
				switch response, err := client.Try(http.MethodPost, path, `{"key":"`+s.Key.Secret+`"}`); {
				case err == nil && response.Status == http.StatusOK:
					s.answered.Add(1)
					s.requestIDs.Store(response.Header.Get("X-Request-Id"), nil)
				case errors.Is(err, syscall.ECONNREFUSED):
					time.Sleep(20 * time.Millisecond)
				default:
					s.inDoubt.Add(1)
				}
			}
		})
	}
	func() {
		defer callers.Wait()
		defer stopping.Store(true)
		trouble(func() {
			target := spenders[0].answered.Load() + 20 + rand.Int64N(50)
			require.Eventually(t, func() bool { return spenders[0].answered.Load() > target }, patience, time.Millisecond)
		})
	}()

	pool := testdb.Open(t, d.DatabaseURL)
	for _, s := range spenders {
		// The pool may still hold a connection that was cut.
		var usage *apitest.Response
		require.Eventually(t, func() bool {
			usage = s.Get("/v1/account/usage")
			return usage.Status == http.StatusOK
		}, patience, 20*time.Millisecond)
		charged := 10_000_000 - apitest.Decode[apitypes.UsageView](usage).Balance.Remaining
		t.Logf("answered %d, in doubt %d, charged %d", s.answered.Load(), s.inDoubt.Load(), charged)
		assert.GreaterOrEqual(t, charged, s.answered.Load())
		assert.LessOrEqual(t, charged, s.answered.Load()+s.inDoubt.Load())

		recorded := records(t, pool, s.ID)
		assert.Len(t, recorded, int(charged))
		for id := range s.requestIDs.Range {
			require.EqualValues(t, 1, recorded[fmt.Sprint(id)], "the record of %s", id)
		}
	}
	n.run("audit")
}

func TestKillUnderLoadLosesNoCharge(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, meteredProduct, proxied(t, "weather", 1, answerOK)))
	n := d.node().start()
	spendWhile(d, n, func(progress func()) {
		for range 10 {
			progress()
			n.kill()
			n.start()
		}
	})
}

func TestCutCommitsChargeOnce(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, meteredProduct, proxied(t, "weather", 1, answerOK)))
	link := testdb.NewLink(t, d.DatabaseURL)
	n := d.node("DATABASE_URL="+link.URL, "ROLES=api,gate").start()
	spendWhile(d, n, func(progress func()) {
		for range 10 {
			progress()
			link.LoseReplies(1)
			progress()
			link.Cut()
		}
		progress()
	})
}

func TestKeysChangeOnBothNodesWithinASecond(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, proxied(t, "weather", 1, answerOK)))
	nodes := []*node{d.node().start(), d.node().start()}
	a, blocked := nodes[0].signUp(), nodes[0].signUp()
	var keys [3]apitypes.IssuedKey
	for i := range keys {
		keys[i] = apitest.Decode[apitypes.IssuedKey](a.Post("/v1/keys", ""))
	}
	for _, n := range nodes {
		for _, key := range append(keys[:], blocked.Key) {
			n.Gate.As(key.Secret).Get("/v1/weather/x").Want(http.StatusOK)
		}
	}

	nodes[0].run("key", "block", keys[2].KeyID)
	nodes[0].run("account", "block", blocked.Email)
	a.Post("/v1/keys/"+keys[1].KeyID+"/rotate", "").Want(http.StatusCreated)
	a.Do(http.MethodDelete, "/v1/keys/"+keys[0].KeyID, "").Want(http.StatusNoContent)
	nodes[1].API.As(keys[0].Secret).Get("/v1/account").WantError(envelope.KeyRevoked)
	deadline := time.Now().Add(time.Second)
	for _, n := range nodes {
		for i, code := range []envelope.Code{envelope.KeyRevoked, envelope.KeyRevoked, envelope.KeyBlocked, envelope.KeyBlocked} {
			agent := n.Gate.As(append(keys[:], blocked.Key)[i].Secret)
			var answer *apitest.Response
			require.Eventually(t, func() bool {
				late := time.Now().After(deadline)
				answer = agent.Get("/v1/weather/x")
				return late || answer.Status != http.StatusOK
			}, patience, 20*time.Millisecond)
			answer.WantError(code)
		}
	}
}

func TestTwoNodesOvershootOnlyByCallsInFlight(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, catalogue(t, meteredProduct, proxied(t, "weather", 1, answerOK)))
	nodes := []*node{d.node().start(), d.node().start()}
	service, ahead, behind := nodes[0].run("product", "token", "counter"), nodes[0].signUp(), nodes[0].signUp()

	const inFlight = 16
	var (
		callers         sync.WaitGroup
		allowed, served atomic.Int64
	)
	for i := range inFlight {
		gate := nodes[i%2].Gate
		callers.Go(func() {
			for apitest.Decode[metered](gate.As(service).Post("/service/v1/meter", `{"key":"`+ahead.Key.Secret+`","units":3}`)).Allowed {
				allowed.Add(1)
			}
		})
		callers.Go(func() {
			for gate.As(behind.Key.Secret).Get("/v1/weather/x").Status == http.StatusOK {
				served.Add(1)
			}
		})
	}
	callers.Wait()
	assert.EqualValues(t, 333, allowed.Load())
	assert.EqualValues(t, 1, ahead.Balance().Remaining)
	assert.Equal(t, 1000-served.Load(), behind.Balance().Remaining)
	assert.InDelta(t, 1000+inFlight/2, served.Load(), inFlight/2)
	nodes[0].run("audit")
}

func TestGigabytePassesInConstantMemory(t *testing.T) {
	t.Parallel()
	const size = 1 << 30
	n := newDeployment(t, catalogue(t, proxied(t, "files", 1, func(w http.ResponseWriter, _ *http.Request) {
		chunk := make([]byte, 1<<20)
		for range size / len(chunk) {
			_, _ = w.Write(chunk)
		}
	}))).node().start()
	allocated := func() float64 {
		figure := regexp.MustCompile(`(?m)^go_memstats_alloc_bytes_total (\S+)`).FindSubmatch(n.Ops.Get("/metrics").Body)
		bytes, err := strconv.ParseFloat(string(figure[1]), 64)
		require.NoError(t, err)
		return bytes
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.Gate.URL+"/v1/files/big", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+n.signUp().Key.Secret)

	before := allocated()
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	received, err := io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	assert.EqualValues(t, size, received)
	assert.Less(t, allocated()-before, float64(size/16))
}
