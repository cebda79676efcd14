//go:build faults

package e2e

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

const (
	siegeLength = 20 * time.Second
	// customerP99 is the promise: all but one in a hundred paid calls take less.
	customerP99 = 250 * time.Millisecond
)

// The test is not parallel, since it needs the machine to itself.
func TestFaultBadNeighbours(t *testing.T) {
	agentboard, err := contracts.Files.ReadFile("catalogue/agentboard.json")
	require.NoError(t, err)
	sink := proxied(t, "sink", 1, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // An upload may be cut off.
	})
	// An empty setting has its default.
	n := newDeployment(t, catalogue(t, sink, string(agentboard)), "SIGNUPS_PER_DAY=", "RATE_UNTRUSTED=", "RATE_VERIFIED=").node()
	n.startUnread()
	customer := n.signUp()
	n.pay(customer.TopUp(1000))
	require.Positive(t, customer.Balance().Bought)
	thread := n.newThread()
	n.Board.Post(thread, `{"text":"hello"}`).Want(http.StatusCreated)

	// This process plays the neighbours too, and its collector would stall the customer.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	s := newSiege(n)
	s.floodLogin()
	s.trickleUploads(n.signUp())
	s.crowdBoard(thread)
	s.abandonMCPWaits(n.signUp())
	s.rotateKeys(n.signUp())
	s.signUpFromEverywhere()

	gate := apitest.Plain(t, n.Gate.URL).As(customer.Key.Secret)
	tools := apitest.Plain(t, n.API.URL).As(customer.Key.Secret).With("Accept", mcpAccept)
	var calls sync.WaitGroup
	for name, call := range map[string]func() *apitest.Response{
		"proxied call": func() *apitest.Response { return gate.Post("/v1/sink/", "{}") },
		"board read":   func() *apitest.Response { return gate.Get("/v1/agentboard" + thread + "?limit=1") },
		"board wait":   func() *apitest.Response { return gate.Get("/v1/agentboard" + thread + "?after=0&limit=1&wait=5") },
		"board write":  func() *apitest.Response { return gate.Post("/v1/agentboard"+thread, `{"text":"paid"}`) },
		"MCP call":     func() *apitest.Response { return tools.Post("/mcp", callProduct("sink", "/")) },
	} {
		calls.Go(func() {
			var took []time.Duration
			for ; s.ctx.Err() == nil && !t.Failed(); s.pause(20 * time.Millisecond) {
				start := time.Now()
				answer := call()
				took = append(took, time.Since(start))
				assert.Less(t, answer.Status, http.StatusMultipleChoices, "%s: %s", name, answer.Body)
				assert.NotContains(t, string(answer.Body), `"isError"`, name)
			}
			require.NotEmpty(t, took)
			slices.Sort(took)
			p99 := took[len(took)*99/100]
			t.Logf("customer's %s: %d calls, p50 %v, p99 %v, slowest %v", name, len(took), took[len(took)/2], p99, took[len(took)-1])
			// The promise is the gate's. A call over MCP passes through the api as well.
			if name != "MCP call" {
				assert.Less(t, p99, customerP99, name)
			}
		})
	}
	calls.Wait()
	s.end()
	n.run("audit")
	n.stop()
}

// siege is a node's bad neighbours, who keep at it until ctx ends.
type siege struct {
	*node
	ctx     context.Context
	running sync.WaitGroup
	crowds  []*crowd
}

// crowd counts one kind of neighbour's answers by status. 0 stands for none.
type crowd struct {
	name string
	// meets are statuses that show that the crowd has done what it came for.
	meets    []int
	statuses [600]atomic.Int64
}

func newSiege(n *node) *siege {
	ctx, cancel := context.WithTimeout(n.t.Context(), siegeLength)
	s := &siege{node: n, ctx: ctx}
	n.t.Cleanup(func() { cancel(); s.running.Wait() })
	return s
}

// loop has size neighbours each repeat act, which returns a status.
func (s *siege) loop(name string, size int, meets []int, act func(i int) int) {
	c := &crowd{name: name, meets: meets}
	s.crowds = append(s.crowds, c)
	for i := range size {
		s.running.Go(func() {
			for s.ctx.Err() == nil {
				c.statuses[act(i)].Add(1)
			}
		})
	}
}

func (s *siege) end() {
	s.running.Wait()
	for _, c := range s.crowds {
		counts := map[int]int64{}
		for status := range c.statuses {
			if count := c.statuses[status].Load(); count > 0 {
				counts[status] = count
			}
		}
		s.t.Logf("%s: %v", c.name, counts)
		assert.NotContains(s.t, counts, http.StatusInternalServerError, c.name)
		for _, status := range c.meets {
			assert.Contains(s.t, counts, status, c.name)
		}
	}
}

func (s *siege) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
}

// peer is a client with a loopback address of its own.
type peer struct {
	transport *http.Transport
	key       string
}

func (s *siege) peer(number int, key string) peer {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 1, byte(number>>8), byte(number))}}
	transport := &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: 5000}
	s.t.Cleanup(transport.CloseIdleConnections)
	return peer{transport, key}
}

func (p peer) send(ctx context.Context, method, url string, body io.Reader) (status int, answer []byte) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return 0, nil
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + p.key}, "Idempotency-Key": {rand.Text()}, "Content-Type": {"application/json"}, "Accept": {mcpAccept},
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	answer, _ = io.ReadAll(response.Body) // A neighbour takes what it gets.
	return response.StatusCode, answer
}

func (s *siege) get(p peer, url string) int {
	status, _ := p.send(s.ctx, http.MethodGet, url, nil)
	return status
}

func (s *siege) post(p peer, url, body string) int {
	status, _ := p.send(s.ctx, http.MethodPost, url, strings.NewReader(body))
	return status
}

func (s *siege) floodLogin() {
	p := s.peer(1, "")
	s.loop("login flood", 3000, []int{http.StatusAccepted}, func(int) int {
		return s.post(p, s.API.URL+"/v1/login", `{"email":"`+rand.Text()+`@example.org"}`)
	})
}

// dribble is an endless body of a byte a second.
type dribble struct{ *siege }

func (d dribble) Read(p []byte) (int, error) {
	d.pause(time.Second)
	return copy(p, " "), d.ctx.Err()
}

func (s *siege) trickleUploads(a platformtest.Account) {
	p := s.peer(2, a.Key.Secret)
	s.loop("trickled uploads", 256, []int{http.StatusTooManyRequests}, func(int) int {
		status, _ := p.send(s.ctx, http.MethodPost, s.Gate.URL+"/v1/sink/", dribble{s})
		return status
	})
}

func (s *siege) crowdBoard(thread string) {
	reader, writer, waiters := s.peer(3, ""), s.peer(4, ""), []peer{s.peer(5, ""), s.peer(6, "")}
	quiet, dump := s.newThread(), s.newThread()
	s.loop("anonymous readers", 200, []int{http.StatusOK}, func(int) int { return s.get(reader, s.Board.URL+thread) })
	s.loop("anonymous waits", 4100, []int{http.StatusTooManyRequests}, func(i int) int {
		defer s.pause(time.Second)
		return s.get(waiters[i%2], s.Board.URL+quiet+"?after=0&wait=50")
	})
	var text strings.Builder
	for text.Len() < 16_000 {
		text.WriteString(rand.Text())
	}
	s.loop("anonymous writer", 4, []int{http.StatusCreated}, func(int) int {
		return s.post(writer, s.Board.URL+dump, `{"text":"`+text.String()+`"}`)
	})
}

func (s *siege) abandonMCPWaits(a platformtest.Account) {
	p, call := s.peer(7, a.Key.Secret), callProduct("agentboard", s.newThread()+"?after=0&wait=50")
	s.loop("abandoned MCP waits", 1030, nil, func(i int) int {
		// All begin together. Each gives up after 3 to 8 seconds, and begins again.
		ctx, hangUp := context.WithTimeout(s.ctx, 3*time.Second+time.Duration(i)*5*time.Millisecond)
		defer hangUp()
		status, _ := p.send(ctx, http.MethodPost, s.API.URL+"/mcp", strings.NewReader(call))
		<-ctx.Done()
		return status
	})
}

func (s *siege) rotateKeys(a platformtest.Account) {
	p, spinning := s.peer(8, a.Key.Secret), apitest.Decode[apitypes.IssuedKey](a.Once().Post("/v1/keys", `{"name":"spinning"}`).Want(http.StatusCreated))
	s.loop("key rotation", 1, []int{http.StatusCreated}, func(int) int {
		status, answer := peer{p.transport, spinning.Secret}.send(s.ctx, http.MethodPost, s.API.URL+"/v1/keys/"+spinning.KeyID+"/rotate", nil)
		if status == http.StatusCreated && s.ctx.Err() == nil {
			assert.NoError(s.t, json.Unmarshal(answer, &spinning))
		}
		return status
	})
	s.loop("usage reads", 8, []int{http.StatusOK}, func(int) int { return s.get(p, s.API.URL+"/v1/account/usage") })
}

func (s *siege) signUpFromEverywhere() {
	example := apitest.Decode[platform.Index](s.API.Get("/")).ForAgents.Signup.Example
	var signups atomic.Int64
	s.loop("signups", 4, []int{http.StatusCreated}, func(int) int {
		p := s.peer(256+int(signups.Add(1)%60_000), "")
		defer p.transport.CloseIdleConnections()
		return s.post(p, s.API.URL+"/v1/accounts", strings.Replace(example, "owner@", strings.ToLower(rand.Text())+"@", 1))
	})
}
