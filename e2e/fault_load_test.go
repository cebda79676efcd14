//go:build faults

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

const (
	// recoveryLimit is how soon after a fault every node must serve again.
	recoveryLimit = 10 * time.Second
	// customersAtOnce keeps every kind of request in flight on a small machine.
	customersAtOnce = 8
	retryPause      = 50 * time.Millisecond
)

// The event and the settlement cost so much more that no retries of the others could
// hide a second one.
const (
	eventUnits   = 400
	settledUnits = 300
	plainUnits   = 1
	proxyPrice   = 2
)

// load is two nodes, and customers who keep doing everything that writes.
type load struct {
	*deployment
	pair [2]*node

	serviceToken, signup, thread string

	ending  atomic.Bool
	running sync.WaitGroup
	retries atomic.Int64

	mu     sync.Mutex
	served []*customer
}

// customer is what one customer has been told. A request without an idempotency
// key that got no answer may have taken effect, so its attempts are counted.
type customer struct {
	platformtest.Account
	rotatedOut, successor                      apitypes.IssuedKey
	messageID                                  int64
	meterAttempts, callAttempts, loginAttempts int
	// charged has the credits of each call that was answered, by its request id.
	charged map[string]int64
	// otherSpend is what a test has spent from the account besides.
	otherSpend int
}

// startLoad starts two nodes together on a database, which may be empty, and
// returns once they are under load.
func startLoad(t *testing.T, databaseURL string, products ...string) *load {
	t.Helper()
	echo := proxied(t, "echo", proxyPrice, answerOK)
	l := &load{deployment: newDeployment(t, catalogue(t, append(products, echo, meteredProduct)...),
		"LOG_LEVEL=warn", "BOARD_PEER_WRITES=1000000", "BOARD_GLOBAL_WRITES=1000000")}
	l.DatabaseURL = databaseURL
	for i := range l.pair {
		l.pair[i] = l.node()
		l.pair[i].launch()
	}
	first := l.pair[0].await()
	l.pair[1].await()
	l.serviceToken = first.run("product", "token", "counter")
	l.signup = apitest.Decode[platform.Index](first.API.Get("/")).ForAgents.Signup.Example
	l.thread = first.newThread()

	for i := range customersAtOnce {
		l.running.Go(func() {
			for !l.ending.Load() {
				l.visit(l.pair[i%2], l.pair[1-i%2])
			}
		})
	}
	t.Cleanup(l.end)
	l.awaitCustomers()
	return l
}

func (l *load) end() {
	l.ending.Store(true)
	l.running.Wait()
}

func (l *load) customers() []*customer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.served
}

// awaitCustomers waits until some more have been served.
func (l *load) awaitCustomers() {
	l.t.Helper()
	enough := len(l.customers()) + 2*customersAtOnce
	require.Eventually(l.t, func() bool { return len(l.customers()) >= enough }, patience, 10*time.Millisecond)
}

// awaitFailures waits until the customers have felt a fault.
func (l *load) awaitFailures() {
	l.t.Helper()
	enough := l.retries.Load() + 2*customersAtOnce
	require.Eventually(l.t, func() bool { return l.retries.Load() >= enough }, patience, 10*time.Millisecond)
}

// insist posts until it has an answer that is not a 5xx, to each node in turn.
func (l *load) insist(nodes []*node, client func(*node) *apitest.Client, path, body string) (_ *apitest.Response, attempts int) {
	for deadline := time.Now().Add(patience); ; time.Sleep(retryPause) {
		response, err := client(nodes[attempts%len(nodes)]).Try(http.MethodPost, path, body)
		if attempts++; err == nil && response.Status < http.StatusInternalServerError {
			return response, attempts
		}
		l.retries.Add(1)
		require.True(l.t, time.Now().Before(deadline), "%s is not served", path)
	}
}

// visit is one customer's whole business.
func (l *load) visit(nodes ...*node) {
	c := &customer{charged: map[string]int64{}}
	create := func(listener func(*node) *apitest.Client, path, body string) *apitest.Response {
		marker := rand.Text()
		response, _ := l.insist(nodes, func(n *node) *apitest.Client { return listener(n).With("Idempotency-Key", marker) }, path, body)
		return response.Want(http.StatusCreated)
	}
	anonymous := func(n *node) *apitest.Client { return n.API }
	owner := func(n *node) *apitest.Client { return n.API.As(c.Key.Secret) }

	c.Email = strings.ToLower(rand.Text()[:10]) + "@example.com"
	welcome := apitest.Decode[apitypes.SignupResponse](create(anonymous, "/v1/accounts", strings.Replace(l.signup, "owner@example.com", c.Email, 1)))
	c.ID, c.Key = welcome.Account.AccountID, welcome.Key
	c.rotatedOut = apitest.Decode[apitypes.IssuedKey](create(owner, "/v1/keys", `{}`))
	c.successor = apitest.Decode[apitypes.IssuedKey](create(owner, "/v1/keys/"+c.rotatedOut.KeyID+"/rotate", ""))
	l.spend(nodes, c)
	nodes[0].pay(platformtest.Intent(create(owner, "/v1/account/topup", `{"amount_minor":1000,"currency":"USD"}`)))
	c.messageID = apitest.Decode[boardMessage](create(func(n *node) *apitest.Client { return n.Board }, l.thread, `{"text":"`+c.ID+`"}`)).ID

	response, attempts := l.insist(nodes, anonymous, "/v1/login", `{"email":"`+c.Email+`"}`)
	response.Want(http.StatusAccepted)
	c.loginAttempts = attempts

	l.mu.Lock()
	defer l.mu.Unlock()
	l.served = append(l.served, c)
}

func (l *load) spend(nodes []*node, c *customer) {
	ask := func(path, body string, credits int64) (*apitest.Response, int) {
		response, attempts := l.insist(nodes, func(n *node) *apitest.Client { return n.Gate.As(l.serviceToken) }, "/service/v1/"+path, body)
		assert.NotContains(l.t, string(response.Want(http.StatusOK).Body), `"allowed":false`)
		// A repeat is recorded under the request whose answer was lost.
		if credits > 0 && response.Header.Get("Idempotency-Replayed") == "" {
			c.charged[response.Header.Get("X-Request-Id")] = credits
		}
		return response, attempts
	}
	use := func(units int, more string) string {
		return fmt.Sprintf(`{"key":%q,"units":%d%s}`, c.successor.Secret, units, more)
	}
	ask("meter", use(eventUnits, `,"event_id":"only"`), eventUnits)
	_, c.meterAttempts = ask("meter", use(plainUnits, ""), plainUnits)
	reserved, _ := ask("reservations", use(settledUnits+1, `,"event_id":"job"`), 0)
	ask("reservations/"+apitest.Decode[apitypes.Reservation](reserved).ReservationID+"/settle", fmt.Sprintf(`{"units":%d}`, settledUnits), settledUnits)

	response, attempts := l.insist(nodes, func(n *node) *apitest.Client { return n.Gate.As(c.successor.Secret) }, "/v1/echo/hi", "{}")
	c.charged[response.Want(http.StatusOK).Header.Get("X-Request-Id")] = proxyPrice
	c.callAttempts = attempts
}

// awaitRecovery has each node by itself serve a new customer from start to finish.
func (l *load) awaitRecovery(since time.Time) {
	l.t.Helper()
	var visits sync.WaitGroup
	for _, n := range l.pair {
		visits.Go(func() { l.visit(n.await()) })
	}
	visits.Wait()
	l.recovered(since)
	l.awaitCustomers()
}

func (l *load) recovered(since time.Time) {
	l.t.Helper()
	took := time.Since(since)
	l.t.Logf("service was back after %v", took.Round(10*time.Millisecond))
	assert.Less(l.t, took, recoveryLimit)
}
