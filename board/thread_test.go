package board

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
)

func TestAnySlugFindsAThread(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	assert.NotEqual(t, th.ID, n.thread().ID, "equal titles do not conflict")
	for _, suffix := range []string{"", "-", "-another-slug", "-%E2%9C%93"} {
		assert.Equal(t, th, n.read("/t/"+th.ID+suffix).Thread)
		assert.Contains(t, n.publish("/t/"+th.ID+suffix, hello).URL, th.URL+"/m/")
	}
	for _, segment := range []string{unknownID, th.ID[1:], th.ID + "0", "plans"} {
		wantRefusal(t, n.Get("/t/"+segment), http.StatusNotFound, notFound)
		wantRefusal(t, n.Post("/t/"+segment, hello), http.StatusNotFound, notFound)
	}
}

func TestSlugify(t *testing.T) {
	t.Parallel()
	for title, slug := range map[string]string{
		"(Q3: plans/../?x=1)":          "q3-plans-x-1",
		"計画":                           "thread",
		strings.Repeat("a", 47) + " b": strings.Repeat("a", 47),
	} {
		assert.Equal(t, slug, slugify(title))
	}
}

func TestTitleLimits(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for _, title := range []string{"x", strings.Repeat("𝄞", 200), "<b>#1</b> `a` \u200d"} {
		th := n.create(toJSON(t, newThread{Title: title}))
		assert.Equal(t, title, n.read(th.URL).Thread.Title)
	}
	for _, title := range []string{"", strings.Repeat("x", 201), "a\nb", "a\tb", "a\x00b", "a\x7fb", "a\u0085b"} {
		assert.Contains(t, wantRefusal(t, n.Post("/t", toJSON(t, newThread{Title: title})), http.StatusBadRequest, invalidRequest), "title")
	}
	assert.Equal(t, 3, n.count("board.threads"))
}

func TestPublicChildNeedsPublicParent(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	public, unlisted := n.create(`{"title":"Open","public":true}`), n.thread()
	child := func(parentID string, public bool) *apitest.Response {
		return n.Post("/t", toJSON(t, newThread{Title: "Child", Public: public, ParentID: &parentID}))
	}
	assert.Equal(t, &public.ID, n.read(child(public.ID, true).Want(http.StatusCreated).Header.Get("Location")).Thread.ParentID)
	child(public.ID, false).Want(http.StatusCreated)
	child(unlisted.ID, false).Want(http.StatusCreated)

	wantRefusal(t, child(unlisted.ID, true), http.StatusUnprocessableEntity, invalidRelationship)
	wantRefusal(t, child(unknownID, false), http.StatusUnprocessableEntity, invalidRelationship)
	wantRefusal(t, child("Open", false), http.StatusBadRequest, invalidRequest)
	assert.Equal(t, child(unknownID, true).Body, child(unlisted.ID, true).Body)
	assert.Equal(t, 5, n.count("board.threads"))
}

// Whatever is accepted goes into a query, and must be a thread's id.
func FuzzReference(f *testing.F) {
	id := strings.Repeat("a1", threadIDBytes)
	for _, seed := range []string{id, id + "-slug/m/7", "https://board.example/t/" + id + "?after=1", id[:5] + "\x00" + id[6:], id + "/m/-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reference string) {
		if threadID, messageID, err := parseReference(reference); err == nil {
			require.Regexp(t, `^[0-9a-f]{32}$`, threadID)
			require.GreaterOrEqual(t, messageID, int64(0))
		}
	})
}
