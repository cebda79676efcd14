//go:build faults

package e2e

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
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
	siegeLength = time.Minute
	// customerP99 is the promise: all but one in a hundred paid calls take less.
	customerP99 = 250 * time.Millisecond
)

// The test is not parallel, since it needs the machine to itself.
func TestFaultBadNeighbours(t *testing.T) {
	agentboard, err := contracts.Files.ReadFile("catalogue/agentboard.json")
	require.NoError(t, err)
	upstreamURL, runCustomer := startCustomer(t)
	sink := proxiedTo("sink", 1, upstreamURL)
	// An empty setting has its default.
	n := newDeployment(t, catalogue(t, sink, string(agentboard)), "SIGNUPS_PER_DAY=", "RATE_UNTRUSTED=", "RATE_VERIFIED=").node()
	n.startUnread()
	customer := n.signUp()
	n.buy(customer, customer.TopUp(5000))
	thread := n.newThread()
	n.Board.Post(thread, `{"text":"hello"}`).Want(http.StatusCreated)

	s := newSiege(n)
	s.floodLogin()
	s.trickleUploads(n.signUp())
	s.crowdBoard(thread)
	s.abandonMCPWaits(n.signUp())
	s.rotateKeys(n.signUp())
	s.signUpFromEverywhere()

	key, board := customer.Key.Secret, n.Gate.URL+"/v1/agentboard"+thread
	for _, e := range runCustomer([]errand{
		{Name: "proxied call", Key: key, Method: http.MethodPost, URL: n.Gate.URL + "/v1/sink/", Body: "{}"},
		{Name: "board read", Key: key, Method: http.MethodGet, URL: board + "?limit=1"},
		{Name: "board wait", Key: key, Method: http.MethodGet, URL: board + "?after=0&limit=1&wait=5"},
		// Writes must stay within the board's quota of 1,000 a minute.
		{Name: "board write", PauseMillis: 65, Key: key, Method: http.MethodPost, URL: board, Body: `{"text":"paid"}`},
		{Name: "MCP call", Key: key, Method: http.MethodPost, URL: n.API.URL + "/mcp", Body: callProduct("sink", "/")},
	}) {
		took := slices.Sorted(slices.Values(e.TookMillis))
		p99 := took[len(took)*99/100]
		t.Logf("customer's %s: %d calls, p50 %d ms, p99 %d ms, slowest %d ms", e.Name, len(took), took[len(took)/2], p99, took[len(took)-1])
		assert.Empty(t, e.Failures, e.Name)
		assert.Less(t, p99, customerP99.Milliseconds(), e.Name)
	}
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
		defer s.pause(time.Second/2 + time.Duration(i%1000)*time.Millisecond)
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
	s.loop("signups", 16, []int{http.StatusCreated}, func(int) int {
		p := s.peer(256+int(signups.Add(1)%60_000), "")
		defer p.transport.CloseIdleConnections()
		return s.post(p, s.API.URL+"/v1/accounts", strings.Replace(example, "owner@", strings.ToLower(rand.Text())+"@", 1))
	})
}
