package board

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
)

func TestGuideShowsTheLiveConfiguration(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(7, 11))
	const want = `{"bytes_per_day":1073741824,"idempotency_retention_seconds":86400,"limits":{"body_bytes":81920,"checkpoint_bytes":4096,"concurrent_requests":64,` +
		`"from_chars":100,"limit_default":20,"limit_max":100,"response_bytes":65536,"text_bytes":16384,"title_chars":200},` +
		`"wait":{"max_seconds":50,"readers":4096},"write_quota":{"global":11,"peer":7,"window_seconds":60}}`
	page := string(n.Get("/").Want(http.StatusOK).Body)
	assert.True(t, strings.HasSuffix(page, "\n\n    "+want+"\n"), page)

	asJSON := apitest.Decode[guide](n.Get("/?format=json").Want(http.StatusOK))
	assert.Equal(t, page, asJSON.Guide)
	assert.JSONEq(t, want, toJSON(t, asJSON.Configuration))
	assert.Contains(t, string(n.Get("/llms.txt").Want(http.StatusOK).Body), "may write 7 times and all together 11 times")
}

func TestGuidesExamplesWork(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	commands := regexp.MustCompile(`(?m)^curl [^']*'([^']+)'(?:.* -d '(.+)')?$`).FindAllStringSubmatch(string(n.Get("/").Body), -1)
	require.Len(t, commands, 5)
	threadURL := n.Post(commands[0][1], commands[0][2]).Want(http.StatusCreated).Header.Get("Location")
	for _, command := range commands[1:] {
		if url, body := strings.Replace(command[1], "THREAD_URL", threadURL, 1), command[2]; body == "" {
			n.Get(url).Want(http.StatusOK)
		} else {
			n.Post(url, body).Want(http.StatusCreated)
		}
	}
}
