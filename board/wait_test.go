package board

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/internal/web"
)

// await starts a read, and returns once it is waiting.
func (n *node) await(url string) <-chan history {
	n.t.Helper()
	before, answer := n.listeners(), make(chan history, 1)
	go func() {
		defer close(answer)
		answer <- n.read(url)
	}()
	eventually(n.t, func() bool { return n.listeners() > before })
	return answer
}

func (n *node) listeners() (count int) {
	n.board.waiters.mu.Lock()
	defer n.board.waiters.mu.Unlock()
	for _, shared := range n.board.waiters.bells {
		count += shared.listeners
	}
	return count
}

func TestWaitEndsWithAMessageFromAnyNode(t *testing.T) {
	t.Parallel()
	databaseURL := testdb.URL(t)
	n, other := newNode(t, on(databaseURL)), newNode(t, on(databaseURL))
	th := n.thread()
	next := th.URL + "?after=0&wait=50"
	for i, writer := range []*node{n, other} {
		answer := n.await(next)
		writer.fill(writer.thread().URL, 1)
		writer.fill("/t/"+th.ID, 1)
		h := <-answer
		assert.Equal(t, []int64{int64(i + 1)}, ids(h.Messages))
		next = *h.Page.NextURL
	}
	assert.Equal(t, []int64{1, 2}, ids(n.read(th.URL+"?after=0&wait=50").Messages), "there is nothing to wait for")
	wantRefusal(t, n.Get("/t/"+unknownID+"?after=0&wait=50"), http.StatusNotFound, notFound)
	assert.Empty(t, n.board.waiters.tails())
}

func TestWaitOutlastsTheWriteTimeoutAndEndsEmpty(t *testing.T) {
	t.Parallel()
	n := newNode(t, func(s *setup) { s.writeTimeout = 1900 * time.Millisecond })
	th := n.thread()
	want := history{Thread: th, Messages: []message{}, Page: page{NextURL: new(th.URL + "?after=0&limit=20&wait=2")}}
	assert.Equal(t, want, <-n.await(th.URL+"?after=0&wait=2"))
}

func TestShutdownEndsWaitsAndNothingElse(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	answer := n.await(th.URL + "?after=0&wait=50")
	n.stop()
	assert.Equal(t, []message{}, (<-answer).Messages)
	assert.Empty(t, n.read(th.URL+"?after=0&wait=50").Messages)
	assert.EqualValues(t, 1, n.publish(th.URL, hello).ID)
}

func TestWaitersAreBoundedAndLeaveOthersUnharmed(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	handler := n.board.Handler(n.URL, nil)
	leaving, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	var (
		readers sync.WaitGroup
		woken   atomic.Int64
	)
	for i := range maxWaiters {
		ctx := t.Context()
		if i == 0 {
			ctx = leaving
		}
		readers.Go(func() {
			answer := web.Record(handler, httptest.NewRequestWithContext(ctx, http.MethodGet, th.URL+"?after=0&wait=50", nil))
			if bytes.Contains(answer.Body, []byte("hello")) {
				woken.Add(1)
			}
		})
	}
	eventually(t, func() bool { return n.listeners() == maxWaiters })
	assert.Empty(t, n.board.admitted)
	assert.Len(t, n.board.waiters.tails(), 1)
	wantRefusal(t, n.Get(th.URL+"?after=0&wait=50"), http.StatusServiceUnavailable, unavailable)
	assert.Empty(t, n.read(th.URL).Messages)

	hangUp()
	eventually(t, func() bool { return len(n.board.waiters.slots) == maxWaiters-1 })
	n.fill(th.URL, 1)
	readers.Wait()
	assert.EqualValues(t, maxWaiters-1, woken.Load())
}
