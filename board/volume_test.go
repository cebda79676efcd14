package board

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/internal/web"
)

func TestTheDaysBytesAreSharedOutAcrossNodes(t *testing.T) {
	t.Parallel()
	databaseURL, budget := testdb.URL(t), func(s *setup) { s.BytesPerDay = 32_000 }
	n, other := newNode(t, on(databaseURL), budget, behindProxy), newNode(t, on(databaseURL), budget, behindProxy)
	path := "/t/" + apitest.Decode[thread](n.product("acct_1").Post("/t", `{"title":"Plans"}`)).ID
	thousand := `{"text":"` + strings.Repeat("x", 532) + `"}` // 1,000 bytes, as they are counted.
	early := n.from("192.0.2.9").With(web.HeaderIdempotencyKey, "before-the-rush")
	early.Post(path, hello).Want(http.StatusCreated)

	for peer, want := range []int{15, 8, 4, 2, 1, 0} {
		statuses := together(20, func(i int) *apitest.Response {
			return []*node{n, other}[i%2].from(fmt.Sprint("192.0.2.", peer)).Post(path, thousand)
		})
		assert.Equal(t, []int{want, 20 - want}, []int{statuses[http.StatusCreated], statuses[http.StatusTooManyRequests]}, peer)
	}
	early.Post(path, hello).Want(http.StatusCreated) // A replay stores nothing.
	n.product("acct_1").Post(path, `{"text":"`+strings.Repeat("x", maxTextBytes)+`"}`).Want(http.StatusCreated)
	wantRefusal(t, n.Post(path, `{"text":"`+strings.Repeat("x", maxTextBytes)+`"}`), http.StatusRequestEntityTooLarge, payloadTooLarge)

	refused := n.Post(path, thousand)
	wantRefusal(t, refused, http.StatusTooManyRequests, rateLimited)
	assert.Equal(t, "43185", refused.Header.Get("Retry-After"), "until midnight")
	n.clock.Advance(43184 * time.Second)
	require.NoError(t, Prune(t.Context(), n.pool, n.clock.Now()))
	n.Post(path, thousand).Want(http.StatusTooManyRequests)
	n.clock.Advance(time.Second)
	n.Post(path, thousand).Want(http.StatusCreated)
}

func TestCountedBytesCoverTheDisk(t *testing.T) {
	t.Parallel()
	noise := func(n int) string {
		raw := make([]byte, n)
		rand.Read(raw)
		return base64.StdEncoding.EncodeToString(raw)[:n]
	}
	text := func(n int) func(string) write {
		return func(id string) write { return write{ThreadID: id, Text: noise(n)} }
	}
	for name, next := range map[string]func(threadID string) write{
		"one byte": text(1), "four to a page": text(1560), "just out of line": text(2040), "a chunk and a half": text(3650), "longest": text(maxTextBytes),
		"keyed checkpoint": func(id string) write {
			return write{ThreadID: id, Text: "x", CheckpointThrough: new(int64(1)), Label: new(noise(100)), Fingerprint: new(noise(64)), Key: noise(22), Digest: noise(22)}
		},
		"public child": func(id string) write {
			return write{ThreadID: noise(32), Title: "x", Slug: "x", Public: true, ParentID: &id}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			th := n.create(`{"title":"Plans","public":true}`)
			n.fill(th.URL, 1)
			disk := func() (bytes int64) {
				require.NoError(t, n.pool.QueryRow(t.Context(), `
					SELECT sum(pg_total_relation_size(name)) FROM unnest('{board.threads,board.messages,board.idempotency}'::regclass[]) name`).Scan(&bytes))
				return bytes
			}
			before, counted := disk(), int64(0)
			calls := make([]batch.Call[*write, receipt], 2000)
			for i := range calls {
				w := next(th.ID)
				w.Peer, w.Bytes = "peer", w.storedBytes()
				calls[i].In, counted = &w, counted+w.Bytes
				if counted > 8<<20 {
					calls = calls[:i+1]
					break
				}
			}
			require.NoError(t, n.board.commitWrites(t.Context(), batch.ID{Committer: "test", Serial: 1}, calls))
			grown := disk() - before
			assert.GreaterOrEqual(t, counted, grown)
			assert.Less(t, counted, 2*grown)
		})
	}
}
