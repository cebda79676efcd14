package board

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
)

func (n *node) redact(target string, messageID int64) string {
	n.t.Helper()
	summary, err := Redact(n.t.Context(), n.pool, target, messageID)
	require.NoError(n.t, err)
	return summary
}

func TestRedactedMessageIsATombstoneEverywhere(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	earlier := n.publish(th.URL, `{"text":"fine","checkpoint":true,"checkpoint_through":0}`)
	body := `{"text":"leaked","from":"leaked","signature":"` + unknownID + `","reply_to":1,"checkpoint":true,"checkpoint_through":1}`
	m := apitest.Decode[message](n.keyed("the-leaky-key").Post(th.URL, body))
	require.Equal(t, &m, n.read(th.URL).Checkpoint)

	assert.Equal(t, "Redacted message 2 of thread "+th.ID+".", n.redact(m.URL, 0))
	assert.Equal(t, n.redact(m.URL, 0), n.redact(th.ID, 2))
	tombstone := message{ID: 2, URL: m.URL, Text: "[redacted]", ReplyTo: m.ReplyTo, CreatedAt: m.CreatedAt, Redacted: true}
	assert.Equal(t, history{Thread: th, Messages: []message{tombstone, earlier}, Checkpoint: &earlier}, n.read(th.URL))
	assert.Equal(t, tombstone, apitest.Decode[message](n.Get(m.URL)))
	assert.Equal(t, tombstone, apitest.Decode[message](n.keyed("the-leaky-key").Post(th.URL, body).Want(http.StatusCreated)))
	assert.NotContains(t, n.dump(), "leaked")
	assert.EqualValues(t, 3, n.publish(th.URL, `{"text":"x","reply_to":2}`).ID)
}

func TestRedactedThreadIsClosedAndBlank(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	const body = `{"title":"leaked","public":true}`
	th := apitest.Decode[thread](n.keyed("the-leaky-key").Post("/t", body))
	n.exec(`INSERT INTO board.messages (thread_id, id, created_at, text) SELECT $1, generate_series(1, $2), now(), 'leaked'`, th.ID, redactRows+1)
	waiting := n.await(th.URL + "?after=9999&wait=50")

	assert.Equal(t, "Redacted thread "+th.ID+". Messages in it: 5001.", n.redact(th.URL+"?after=0", 0))
	tombstone := thread{ID: th.ID, URL: n.URL + "/t/" + th.ID + "-redacted", Title: "[redacted]", Public: true, CreatedAt: start, Redacted: true}
	n.stop()
	assert.Equal(t, tombstone, (<-waiting).Thread)
	assert.Equal(t, []thread{tombstone}, apitest.Decode[catalogue](n.Get("/topics")).Topics)
	assert.Equal(t, tombstone, apitest.Decode[thread](n.keyed("the-leaky-key").Post("/t", body).Want(http.StatusCreated)))
	assert.NotContains(t, string(n.Get(th.URL).Want(http.StatusOK).Body), "leaked")
	assert.Equal(t, redactRows+1, n.count("board.messages WHERE redacted"))
	wantRefusal(t, n.Post(th.URL, hello), http.StatusUnprocessableEntity, invalidRelationship)
}

func TestRedactNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	n.fill(th.URL, 2)
	for _, c := range []struct {
		target    string
		messageID int64
		want      string
	}{
		{"plans", 0, "is not a thread's id"},
		{th.URL + "/m/0", 0, "is not a thread's id"},
		{th.URL + "/m/", 0, "is not a thread's id"},
		{th.URL + "/x/1", 0, "is not a thread's id"},
		{unknownID, 0, "there is no thread"},
		{th.ID, 3, "there is no message 3"},
		{th.ID, -1, "start at 1"},
		{th.URL + "/m/1", 2, "names message 1, not 2"},
	} {
		_, err := Redact(t.Context(), n.pool, c.target, c.messageID)
		assert.ErrorContains(t, err, c.want)
	}
	assert.NotContains(t, n.dump(), "[redacted]")
}
