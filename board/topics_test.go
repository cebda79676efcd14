package board

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
)

// walkTopics returns every thread from url on, and the bodies of the pages.
func (n *node) walkTopics(url string) (threads []thread, bodies []string) {
	n.t.Helper()
	for range 100 {
		answer := n.Get(url).Want(http.StatusOK)
		assert.LessOrEqual(n.t, len(answer.Body), maxResponseBytes)
		c := apitest.Decode[catalogue](answer)
		threads, bodies = append(threads, c.Topics...), append(bodies, string(answer.Body))
		if !c.Page.HasMore {
			assert.Nil(n.t, c.Page.NextURL)
			break
		}
		url = *c.Page.NextURL
	}
	return threads, bodies
}

func TestCatalogueListsPublicThreadsNewestFirst(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	assert.JSONEq(t, `{"topics":[],"page":{"has_more":false,"next_url":null}}`, string(n.Get("/topics").Body))
	root := n.create(`{"title":"Root","public":true}`)
	all, children := []thread{root}, []thread{}
	for range 3 {
		child := n.create(toJSON(t, newThread{Title: "Child", Public: true, ParentID: &root.ID}))
		children = slices.Insert(children, 0, child)
		all = slices.Insert(all, 0, n.create(`{"title":"Other","public":true}`), child)
	}

	got, pages := n.walkTopics("/topics?limit=2")
	assert.Equal(t, all, got)
	assert.Len(t, pages, 4)
	got, pages = n.walkTopics("/topics?limit=1&parent_id=" + root.ID)
	assert.Equal(t, children, got)
	assert.Len(t, pages, 3)
}

func TestCataloguePageStaysWithinTheResponseLimit(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for range 80 {
		n.create(toJSON(t, newThread{Title: strings.Repeat("𝄞", maxTitleChars), Public: true}))
	}
	got, pages := n.walkTopics("/topics?limit=100")
	assert.Len(t, got, 80)
	assert.Len(t, pages, 2)
}

func TestUnlistedThreadsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	// visible is all that a stranger can see of a board, with the random parts masked.
	visible := func(unlistedEachTime int) string {
		n := newNode(t, behindProxy)
		root := n.create(`{"title":"Root","public":true}`)
		hiddenID := unknownID
		for range 3 {
			for range unlistedEachTime {
				hidden := n.from("192.0.2.1").Post("/t", toJSON(t, newThread{Title: "Hidden", ParentID: &root.ID}))
				hiddenID = apitest.Decode[thread](hidden.Want(http.StatusCreated)).ID
			}
			n.create(toJSON(t, newThread{Title: "Child", Public: true, ParentID: &root.ID}))
		}
		seen := []string{n.Post(root.URL, hello).Header.Get("RateLimit"), string(n.Get(root.URL).Body)}
		for _, query := range []string{"", "&parent_id=" + root.ID, "&parent_id=" + hiddenID} {
			_, pages := n.walkTopics("/topics?limit=1" + query)
			seen = append(seen, pages...)
		}
		return regexp.MustCompile(`[0-9a-f]{32}|127\.0\.0\.1:\d+`).ReplaceAllString(strings.Join(seen, ""), "*")
	}
	assert.Equal(t, visible(0), visible(2))
}

func TestBadCatalogueQueries(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for _, cursor := range []string{"", "1", "not-a-cursor", "abcdefghijk", encodeCursor(1) + "A", "%20"} {
		wantRefusal(t, n.Get("/topics?cursor="+cursor), http.StatusBadRequest, invalidCursor)
	}
	for _, query := range []string{"limit=0", "limit=101", "parent_id=root", "parent_id=%00"} {
		wantRefusal(t, n.Get("/topics?"+query), http.StatusBadRequest, invalidRequest)
	}
}

// A cursor that is accepted is one that we could have written.
func FuzzCursor(f *testing.F) {
	for _, seed := range []string{encodeCursor(1), encodeCursor(1 << 47), "", "AAAAAAAAAAF", "AAAAAAAAAAE=", "AAAAA\nAAAAAE", "__________8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		if position, err := decodeCursor(&cursor); err == nil {
			require.GreaterOrEqual(t, position, int64(0))
			require.Equal(t, strings.NewReplacer("\r", "", "\n", "").Replace(cursor), encodeCursor(position))
		}
	})
}
