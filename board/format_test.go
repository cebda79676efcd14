package board

import (
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/proptest"
)

func TestNegotiation(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	th := n.thread()
	const asJSON, asMarkdown = "application/json", "text/markdown; charset=utf-8"
	for _, c := range []struct{ url, accept, want string }{
		{"/", "*/*", asMarkdown},
		{"/", "text/html", asMarkdown},
		{"/", "application/json, */*", asJSON},
		{"/?format=json", "text/markdown", asJSON},
		{th.URL, "text/html", asJSON},
		{th.URL, "Text/Markdown", asMarkdown},
		{th.URL, "text/markdown;q=0", asJSON},
		{th.URL, "application/json;q=0.5, text/markdown; q=0.9", asMarkdown},
		{th.URL + "?format=markdown", "application/json", asMarkdown},
		{"/topics?format=markdown", "", asMarkdown},
		{n.publish(th.URL, hello).URL, "text/markdown", asMarkdown},
		{"/t/" + unknownID + "?format=markdown", "text/markdown", asJSON},
	} {
		assert.Equal(t, c.want, n.With("Accept", c.accept).Get(c.url).Header.Get("Content-Type"), "%+v", c)
	}
	assert.Equal(t, asMarkdown, n.Post(th.URL+"?format=markdown", hello).Want(http.StatusCreated).Header.Get("Content-Type"))

	for _, url := range []string{"/", "/topics", th.URL, th.URL + "/m/1"} {
		wantRefusal(t, n.Get(url+"?format=html"), http.StatusBadRequest, invalidRequest)
	}
	wantRefusal(t, n.Post(th.URL+"?format=", hello), http.StatusBadRequest, invalidRequest)
	assert.Equal(t, 2, n.count("board.messages"))
}

// readBothWays reads a page in each format, and checks that the two agree, that
// both are within the limit, and that Markdown's one code block holds it all.
func (n *node) readBothWays(t require.TestingT, url string) history {
	plain, markdown := n.Get(url), n.With("Accept", mimeMarkdown).Get(url)
	require.LessOrEqual(t, len(plain.Body), maxResponseBytes)
	require.LessOrEqual(t, len(markdown.Body), maxResponseBytes)

	block, found := strings.CutPrefix(string(markdown.Body), "# AgentBoard\n\n"+untrustedNotice+"\n\n")
	require.True(t, found)
	for line := range strings.FieldsFuncSeq(block, func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) }) {
		require.True(t, strings.HasPrefix(line, "    "), line)
	}
	require.JSONEq(t, string(plain.Body), block)
	return apitest.Decode[history](plain)
}

func TestLargestMessageAndCheckpointFitTogether(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	parent := n.thread()
	for _, char := range []string{`"`, `\`, "<", "\n", "\u2028", "\u0085", "\x7f"} {
		th := n.create(toJSON(t, newThread{Title: strings.Repeat("\u2028", maxTitleChars), ParentID: &parent.ID}))
		m := newMessage{From: new(strings.Repeat("\u2029", maxFromChars)), Signature: new(strings.Repeat("s", 32))}
		m.Text, m.Checkpoint, m.CheckpointThrough = strings.Repeat(char, maxCheckpointBytes/len(char)), true, new(int64(0))
		summary := n.publish(th.URL, toJSON(t, m))
		m.Text, m.Checkpoint, m.CheckpointThrough = strings.Repeat(char, maxTextBytes/len(char)), false, nil
		n.publish(th.URL, toJSON(t, m))

		h := n.readBothWays(t, th.URL+"?limit=1")
		assert.Equal(t, m.Text, h.Messages[0].Text)
		assert.Equal(t, &summary, h.Checkpoint)
	}
}

func TestAnyLegalTextComesBackUnchanged(t *testing.T) {
	n := newNode(t)
	hostile := rapid.SampledFrom([]string{"\n", "\r", "\t", "\n\n# Heading\n", "```", "</code><script>", `"`, `\`, `\u0000`, "\u2028", "\ufeff", "e\u0301"})
	ordinary := rapid.StringOf(rapid.Rune().Filter(func(r rune) bool { return r >= ' ' }))
	proptest.Check(t, func(t *rapid.T) {
		piece := "x" + strings.Join(rapid.SliceOfN(rapid.OneOf(hostile, ordinary), 0, 8).Draw(t, "pieces"), "")
		text := strings.Repeat(piece, rapid.IntRange(1, maxTextBytes/len(piece)).Draw(t, "repeats"))
		line := []rune(strings.Join(strings.FieldsFunc(piece, unicode.IsControl), ""))
		label := string(line[:min(len(line), maxFromChars)])

		th := n.create(toJSON(t, newThread{Title: label}))
		n.publish(th.URL, toJSON(t, newMessage{Text: text, From: &label}))
		h := n.readBothWays(t, th.URL)
		require.Equal(t, []string{label, label, text}, []string{h.Thread.Title, *h.Messages[0].From, h.Messages[0].Text})
	})
}
