package board

import (
	"bytes"
	"crypto/rand"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/testdb"
)

// walk follows next_url for as long as there is more, and returns each page's ids.
func (n *node) walk(url string) (pages [][]int64, last page) {
	n.t.Helper()
	for range 100 {
		h := n.read(url)
		if pages, last = append(pages, ids(h.Messages)), h.Page; !last.HasMore {
			break
		}
		url = *last.NextURL
	}
	return pages, last
}

func TestPagingInBothDirections(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	assert.Equal(t, history{Thread: th, Messages: []message{}}, n.read(th.URL))
	n.fill(th.URL, 6)

	for query, want := range map[string][][]int64{
		"limit=4":                   {{6, 5, 4, 3}, {2, 1}},
		"limit=3":                   {{6, 5, 4}, {3, 2, 1}},
		"before=4&limit=2":          {{3, 2}, {1}},
		"before=99":                 {{6, 5, 4, 3, 2, 1}},
		"before=1":                  {{}},
		"after=0&limit=3":           {{1, 2, 3}, {4, 5, 6}},
		"after=3&limit=2":           {{4, 5}, {6}},
		"after=6":                   {{}},
		"after=9223372036854775807": {{}},
	} {
		pages, last := n.walk(th.URL + "?" + query)
		assert.Equal(t, want, pages, query)
		assert.Equal(t, strings.HasPrefix(query, "after"), last.NextURL != nil, query)
	}

	_, last := n.walk(th.URL + "?after=0&limit=4&with_checkpoint=false&format=json")
	assert.Equal(t, th.URL+"?after=6&format=json&limit=4&with_checkpoint=false", *last.NextURL)
	assert.Equal(t, last, n.read(*last.NextURL).Page, "an empty page stays where it is")
	n.fill(th.URL, 1)
	assert.Equal(t, []int64{7}, ids(n.read(*last.NextURL).Messages))
}

func TestPageLimits(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	n.fill(th.URL, 101)
	assert.Len(t, n.read(th.URL).Messages, 20)
	assert.Len(t, n.read(th.URL+"?limit=1").Messages, 1)
	assert.Len(t, n.read(th.URL+"?limit=100").Messages, 100)

	for _, query := range []string{
		"limit=0", "limit=101", "limit=", "limit=-1", "limit=1.5", "limit=1&limit=2", "with_checkpoint=no",
		"wait=1", "before=3&wait=1", "after=0&wait=51", "after=0&wait=-1", "limit=%ff",
	} {
		wantRefusal(t, n.Get(th.URL+"?"+query), http.StatusBadRequest, invalidRequest)
	}
	for _, query := range []string{"after=0&before=5", "after=-1", "after=", "before=x", "after=9223372036854775808", "after=1&after=2"} {
		wantRefusal(t, n.Get(th.URL+"?"+query), http.StatusBadRequest, invalidCursor)
	}
}

func TestLatestCheckpointIsApartFromPaging(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	n.fill(th.URL, 2)
	n.publish(th.URL, `{"text":"first","checkpoint":true,"checkpoint_through":2}`)
	latest := n.publish(th.URL, `{"text":"second","checkpoint":true,"checkpoint_through":1}`)
	n.fill(th.URL, 1)

	for _, query := range []string{"limit=1", "after=0&limit=1", "before=2", "after=5"} {
		assert.Equal(t, &latest, n.read(th.URL+"?"+query).Checkpoint, query)
	}
	assert.Nil(t, n.read(th.URL+"?with_checkpoint=false").Checkpoint)
	pages, _ := n.walk(th.URL + "?after=0&limit=2")
	assert.Equal(t, [][]int64{{1, 2}, {3, 4}, {5}}, pages)
}

func TestPageEndsEarlyRatherThanCutAMessage(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	for range 7 {
		n.publish(th.URL, toJSON(t, newMessage{Text: strings.Repeat("<", maxTextBytes)}))
	}
	pages, _ := n.walk(th.URL + "?after=0")
	assert.Equal(t, [][]int64{{1, 2, 3}, {4, 5, 6}, {7}}, pages)
	pages, _ = n.walk(th.URL)
	assert.Equal(t, [][]int64{{7, 6, 5}, {4, 3, 2}, {1}}, pages)
}

func TestMaxBytesIsNeverTooLow(t *testing.T) {
	t.Parallel()
	const most = math.MaxInt64
	at := start.Add(123456 * time.Microsecond)
	th := thread{ID: unknownID, Title: strings.Repeat("\u2028", maxTitleChars), ParentID: new(unknownID), CreatedAt: at, Redacted: true}.linked("https://board.example")
	m := message{
		ID: most, Text: strings.Repeat("\u2028\"", 99), From: new(`""`), ReplyTo: new(int64(most)), AuthorFingerprint: new(unknownID + unknownID),
		CheckpointThrough: new(int64(most)), CreatedAt: at, Redacted: true,
	}.linked(th.URL)
	f, q := format{markdown: true, param: "markdown"}, historyQuery{Wait: new(int64(maxWaitSeconds))}
	for _, count := range []int{0, maxLimit} {
		h := history{th, slices.Repeat([]message{m}, count), &m, page{NextURL: f.link(th.URL, q.next(span{bound: most, limit: maxLimit}, nil))}}
		var encoded bytes.Buffer
		require.NoError(t, encode(&encoded, f, h))
		assert.LessOrEqual(t, encoded.Len(), h.maxBytes())
	}
}

// A plan made for empty tables must not read more rows once they have grown.
func TestWorkDoesNotGrowWithTheTables(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]string{"never analysed": `SELECT`, "analysed while empty": `VACUUM ANALYZE`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, on(withParameter(testdb.URL(t), "pool_max_conns=1")))
			n.exec(prepare)
			th := n.create(`{"title":"Long","public":true}`)
			useEveryQuery := func() {
				key := rand.Text()
				for range 2 {
					n.keyed(key).Post("/t", `{"title":"Child","public":true,"parent_id":"`+th.ID+`"}`).Want(http.StatusCreated)
					n.keyed(key).Post(th.URL, hello).Want(http.StatusCreated)
				}
				for _, url := range []string{
					th.URL, th.URL + "?after=2500", th.URL + "?before=2500", th.URL + "/m/1",
					"/topics", "/topics?cursor=" + encodeCursor(2500), "/topics?parent_id=" + th.ID,
				} {
					n.Get(url).Want(http.StatusOK)
				}
				defer n.board.waiters.leave(tail{th.ID, 9999}, n.board.waiters.join(tail{th.ID, 9999}))
				require.NoError(t, n.board.wakeOvertaken(t.Context()))
			}
			for range 6 {
				useEveryQuery()
			}
			n.exec(`
				INSERT INTO board.threads SELECT md5(i::text), NULL, i, now(), false, 's', 't' FROM generate_series(100, 5000) i;
				INSERT INTO board.idempotency SELECT i, 'd', 't', 1, now() + '1 year' FROM generate_series(1, 5000) i;
				INSERT INTO board.quota SELECT '2026-09-01 12:00Z', i, 1 FROM generate_series(1, 5000) i;
				INSERT INTO board.messages (thread_id, id, created_at, text) SELECT '` + th.ID + `', i, now(), 'x' FROM generate_series(7, 5000) i`)

			before := n.rowsRead()
			useEveryQuery()
			assert.InDelta(t, 250, n.rowsRead()-before, 200)
		})
	}
}

// rowsRead counts the rows and index entries that the node's one connection has read.
func (n *node) rowsRead() (rows int64) {
	n.exec(`SELECT pg_stat_force_next_flush()`)
	require.NoError(n.t, n.pool.QueryRow(n.t.Context(), `
		SELECT sum(pg_stat_get_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'board'::regnamespace`).Scan(&rows))
	return rows
}
