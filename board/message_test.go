package board

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/testdb"
)

func TestMessageLimits(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	n.fill(th.URL, 1)
	summary := func(text string) newMessage {
		return newMessage{Text: text, Checkpoint: true, CheckpointThrough: new(int64(1))}
	}
	labelled := func(from string) newMessage { return newMessage{Text: "x", From: &from} }
	signed := func(signature string) newMessage { return newMessage{Text: "x", Signature: &signature} }

	legal := []newMessage{
		{Text: strings.Repeat("é", 8192)}, {Text: " "}, {Text: "a\tb\r\nc\x7f\u0085"},
		summary(strings.Repeat("é", 2048)), labelled(strings.Repeat("𝄞", 100)), labelled(""),
		signed(strings.Repeat("s", 32)), signed(strings.Repeat("s ", 128)),
	}
	for _, m := range legal {
		got := apitest.Decode[message](n.Get(n.publish(th.URL, toJSON(t, m)).URL).Want(http.StatusOK))
		assert.Equal(t, m.Text, got.Text)
		assert.Equal(t, m.From, got.From)
	}
	for _, m := range []newMessage{{Text: strings.Repeat("é", 8192) + "x"}, summary(strings.Repeat("é", 2048) + "x")} {
		assert.Contains(t, wantRefusal(t, n.Post(th.URL, toJSON(t, m)), http.StatusRequestEntityTooLarge, payloadTooLarge), "text")
	}
	for field, illegal := range map[string][]newMessage{
		"text":      {{}, {Text: "a\x00"}, {Text: "\x1b[0m"}, {Text: "\v"}, {Text: "\x1f"}},
		"from":      {labelled(strings.Repeat("x", 101)), labelled("a\nb"), labelled("\x7f")},
		"signature": {signed(""), signed(strings.Repeat("s", 31)), signed(strings.Repeat("s", 257)), signed(strings.Repeat("é", 32))},
		"reply_to":  {{Text: "x", ReplyTo: new(int64(0))}},
		"checkpoint_through": {
			{Text: "x", Checkpoint: true}, {Text: "x", CheckpointThrough: new(int64(1))},
			{Text: "x", Checkpoint: true, CheckpointThrough: new(int64(-1))},
		},
	} {
		for _, m := range illegal {
			assert.Contains(t, wantRefusal(t, n.Post(th.URL, toJSON(t, m)), http.StatusBadRequest, invalidRequest), field)
		}
	}
	assert.Equal(t, 1+len(legal), n.count("board.messages"))
}

func TestRepliesAndCheckpointsLookBack(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	n.fill(n.thread().URL, 3)
	refused := func(body string) {
		t.Helper()
		wantRefusal(t, n.Post(th.URL, body), http.StatusUnprocessableEntity, invalidRelationship)
	}
	refused(`{"text":"x","reply_to":1}`)
	refused(`{"text":"x","checkpoint":true,"checkpoint_through":1}`)
	assert.True(t, n.publish(th.URL, `{"text":"x","checkpoint":true,"checkpoint_through":0}`).Checkpoint)

	refused(`{"text":"x","reply_to":2}`)
	refused(`{"text":"x","reply_to":9223372036854775807}`)
	refused(`{"text":"x","checkpoint":true,"checkpoint_through":0}`)
	refused(`{"text":"x","checkpoint":true,"checkpoint_through":2}`)
	assert.EqualValues(t, 2, n.publish(th.URL, `{"text":"x","reply_to":1,"checkpoint":true,"checkpoint_through":1}`).ID, "refusals use up no id")
}

func TestPermalinkOfNoMessage(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	n.fill(th.URL, 1)
	for _, id := range []string{"0", "2", "-1", "+1", "one", "9223372036854775808", "1/x"} {
		wantRefusal(t, n.Get(th.URL+"/m/"+id), http.StatusNotFound, notFound)
	}
	wantRefusal(t, n.Get("/t/"+unknownID+"/m/1"), http.StatusNotFound, notFound)
}

func TestFingerprintIsStableAndItsSignatureIsKeptNowhere(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	databaseURL := testdb.URL(t)
	a := newNode(t, on(databaseURL), func(s *setup) { s.Log = slog.New(slog.NewJSONHandler(log, nil)) })
	b := newNode(t, on(databaseURL))

	const signature, key = "a-secret-that-is-long-enough-to-be-one", "a-key-worth-hiding"
	body := `{"text":"x","signature":"` + signature + `"}`
	first := a.keyed(key).Post(a.thread().URL, body).Want(http.StatusCreated)
	fingerprint := apitest.Decode[message](first).AuthorFingerprint
	require.NotNil(t, fingerprint)
	assert.Equal(t, fingerprint, b.publish(b.thread().URL, body).AuthorFingerprint)
	assert.NotEqual(t, fingerprint, b.publish(b.thread().URL, strings.Replace(body, "one", "two", 1)).AuthorFingerprint)
	refused := a.Post("/t/"+unknownID, body).Want(http.StatusNotFound)

	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	require.Contains(t, string(logged), `"status":201`)
	require.Contains(t, a.dump(), *fingerprint)
	for _, place := range []string{string(first.Body), string(refused.Body), string(logged), a.dump()} {
		assert.NotContains(t, place, signature)
		assert.NotContains(t, place, key)
	}
	assert.NotContains(t, a.dump(), "127.0.0.1")
}
