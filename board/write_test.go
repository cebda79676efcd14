package board

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/internal/web"
)

// together runs do for 0 to n-1 at once, and counts the statuses.
func together(n int, do func(i int) *apitest.Response) map[int]int {
	var (
		callers sync.WaitGroup
		mu      sync.Mutex
	)
	counts := map[int]int{}
	for i := range n {
		callers.Go(func() {
			status := do(i).Status
			mu.Lock()
			defer mu.Unlock()
			counts[status]++
		})
	}
	callers.Wait()
	return counts
}

func TestReplayGivesTheSameAnswer(t *testing.T) {
	t.Parallel()
	n := newNode(t, behindProxy)
	th := n.thread()
	for _, c := range []struct{ url, body, same, other string }{
		{"/t", `{"title":"A"}`, `{ "public": false, "parent_id": null, "title": "\u0041" }`, `{"title":"A","public":true}`},
		{th.URL, `{"text":"A","from":"me"}`, `{"checkpoint":false,"from":"me","text":"A"}`, `{"text":"A","from":"me","signature":"` + unknownID + `"}`},
	} {
		first := n.keyed("one-key-for-both").Post(c.url, c.body).Want(http.StatusCreated)
		assert.Empty(t, first.Header.Get(web.HeaderReplayed))
		n.clock.Advance(time.Hour)

		again := n.keyed("one-key-for-both").With("X-Forwarded-For", "192.0.2.1").Post(strings.TrimSuffix(c.url, "-plans"), c.same).Want(http.StatusCreated)
		assert.Equal(t, "true", again.Header.Get(web.HeaderReplayed))
		assert.Equal(t, first.Header.Get("Location"), again.Header.Get("Location"))
		assert.Equal(t, string(first.Body), string(again.Body))
		wantRefusal(t, n.keyed("one-key-for-both").Post(c.url, c.other), http.StatusConflict, idempotencyConflict)
	}
	n.keyed("one-key-for-both").Post(n.thread().URL, hello).Want(http.StatusCreated)
	assert.Equal(t, []int{3, 2}, []int{n.count("board.threads"), n.count("board.messages")})
}

func TestKeyLastsADayAndOnlyIfItsWriteWasStored(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th, keyed := n.thread(), n.keyed("a-day-long")
	keyed.Post(th.URL, `{"text":"x","reply_to":1}`).Want(http.StatusUnprocessableEntity)
	keyed.Post(th.URL, hello).Want(http.StatusCreated)

	n.clock.Advance(keyRetention - time.Microsecond)
	keyed.Post(th.URL, `{"text":"other"}`).Want(http.StatusConflict)
	n.clock.Advance(time.Microsecond)
	for range 2 {
		assert.Equal(t, th.URL+"/m/2", keyed.Post(th.URL, `{"text":"other"}`).Want(http.StatusCreated).Header.Get("Location"))
	}
}

func TestKeyLimits(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	for _, key := range []string{"!234567~", strings.Repeat("k", 128)} {
		n.keyed(key).Post(th.URL, hello).Want(http.StatusCreated)
	}
	for _, key := range []string{"", "1234567", strings.Repeat("k", 129), "with a space", "clé-unique", "not-\xff-text"} {
		assert.Contains(t, wantRefusal(t, n.keyed(key).Post(th.URL, hello), http.StatusBadRequest, invalidRequest), "Idempotency-Key")
	}
}

func TestConcurrentRepeatsOnTwoNodesWriteOnce(t *testing.T) {
	t.Parallel()
	databaseURL := testdb.URL(t)
	nodes := []*node{newNode(t, on(databaseURL)), newNode(t, on(databaseURL))}
	th := nodes[0].thread()
	for path, body := range map[string]string{"/t": `{"title":"Once"}`, "/t/" + th.ID: hello} {
		statuses := together(20, func(i int) *apitest.Response { return nodes[i%2].keyed("the-same-key").Post(path, body) })
		assert.Equal(t, map[int]int{http.StatusCreated: 20}, statuses)
	}
	assert.Equal(t, []int{2, 1}, []int{nodes[0].count("board.threads"), nodes[0].count("board.messages")})
}

func TestQuotasInFixedWindows(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(3, 5), behindProxy)
	a, b := n.from("192.0.2.1"), n.from("192.0.2.2")
	created := a.Post("/t", `{"title":"Busy"}`).Want(http.StatusCreated)
	assert.Equal(t, `"peer";q=3;w=60, "global";q=5;w=60`, created.Header.Get("RateLimit-Policy"))
	assert.Equal(t, `"peer";r=2;t=45`, created.Header.Get("RateLimit"))
	url := created.Header.Get("Location")

	a.Post(url, `{"text":"x","reply_to":9}`).Want(http.StatusUnprocessableEntity)
	for _, left := range []string{"1", "0"} { // The second is a replay, and counts.
		answer := a.With(web.HeaderIdempotencyKey, "counts-twice").Post(url, hello).Want(http.StatusCreated)
		assert.Equal(t, `"peer";r=`+left+`;t=45`, answer.Header.Get("RateLimit"))
	}
	for range 5 {
		refused := a.With(web.HeaderIdempotencyKey, "never-stored").Post(url, hello)
		wantRefusal(t, refused, http.StatusTooManyRequests, rateLimited)
		assert.Equal(t, "45", refused.Header.Get("Retry-After"))
	}
	assert.Equal(t, []int{1, 1, 2}, []int{n.count("board.messages"), n.count("board.idempotency"), n.count("board.quota WHERE used = 3")})
	a.Get(url).Want(http.StatusOK)

	// Those refusals cost the global quota nothing.
	b.Post(url, hello).Want(http.StatusCreated)
	b.Post(url, hello).Want(http.StatusCreated)
	n.clock.Advance(45*time.Second - time.Microsecond)
	assert.Equal(t, `"global";r=0;t=1`, b.Post(url, hello).Want(http.StatusTooManyRequests).Header.Get("RateLimit"))
	assert.Equal(t, `"peer";r=0;t=1`, a.Post(url, hello).Want(http.StatusTooManyRequests).Header.Get("RateLimit"))
	n.clock.Advance(time.Microsecond)
	assert.Equal(t, `"peer";r=2;t=60`, a.Post(url, hello).Want(http.StatusCreated).Header.Get("RateLimit"))
}

func TestSocketPeerIsAuthoritative(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(2, 100))
	statuses := together(10, func(i int) *apitest.Response {
		return n.from(fmt.Sprint("192.0.2.", i)).With(web.HeaderAccountID, fmt.Sprint("acct_", i)).Post("/t", `{"title":"x"}`)
	})
	assert.Equal(t, map[int]int{http.StatusCreated: 2, http.StatusTooManyRequests: 8}, statuses)
}

func TestOneBatchDecidesEachWriteInOrder(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(4, 100))
	id := n.thread().ID
	w := func(peer, threadID, key, digest string, replyTo *int64) batch.Call[*write, receipt] {
		return batch.Call[*write, receipt]{In: &write{Peer: peer, ThreadID: threadID, Text: "x", Key: key, Digest: digest, ReplyTo: replyTo}}
	}
	calls := []batch.Call[*write, receipt]{
		w("a", id, "", "", new(int64(1))), w("a", id, "k", "d", nil), w("a", id, "", "", new(int64(1))),
		w("a", id, "k", "d", nil), w("a", id, "k", "other", nil), w("a", unknownID, "", "", nil),
		w("a", id, "", "", nil), w("a", id, "", "", nil), w("b", id, "", "", nil),
	}
	type decision struct {
		verdict   verdict
		messageID int64
	}
	want := []decision{
		{badReply, 0}, {stored, 1}, {stored, 2},
		{replayed, 0}, {keyConflict, 0}, {noThread, 0},
		{stored, 3}, {peerLimited, 0}, {stored, 4},
	}
	for range 2 { // The second time is a retry of the same batch.
		require.NoError(t, n.board.commitWrites(t.Context(), batch.ID{Committer: "test", Serial: 1}, calls))
		for i, call := range calls {
			got := decision{call.Out.verdict, call.Out.messageID}
			assert.Equal(t, want[i], got, i)
			assert.Equal(t, start, call.Out.at)
		}
		n.clock.Advance(time.Hour)
	}
	assert.Equal(t, 4, n.count("board.messages"))
}

func TestLostCommitReplyPublishesOnce(t *testing.T) {
	t.Parallel()
	link := testdb.NewLink(t, testdb.URL(t))
	n := newNode(t, on(withParameter(link.URL, "pool_max_conns=1")))
	th := n.thread()
	n.stop() // Now the next reply can only be the commit's.
	n.fill(th.URL, 1)

	link.LoseReplies(1)
	second := n.publish(th.URL, hello)
	assert.EqualValues(t, 2, second.ID)
	assert.Equal(t, []message{second}, n.read(th.URL+"?after=1").Messages)
}
