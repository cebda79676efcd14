package platform_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/platformtest"
)

func TestLLMsTextFollowsTheCatalogueAndSettings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "catalogue"), 0o700))
	for name, content := range map[string]string{
		"money.json": `{"currency":"EUR","credits_per_minor":7,"min_topup_minor":2550,"max_topup_minor":9000,"signup_grant":42}`,
		"catalogue/words.json": `{"slug":"words","title":"Words","description":"Counts\nwords.","status":"active","fulfillment":"proxy","min_tier":"verified",
			"pricing":{"unit":"token","credits":3,"per":1000,"max_units":5000},"upstream":{"url":"http://127.0.0.1:1/hidden"}}`,
		"catalogue/later.json": `{"slug":"later","title":"Later","status":"planned","fulfillment":"metered","pricing":{"unit":"call","credits":1}}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	p := platformtest.Start(t, platformtest.Options{ContractsDir: dir, NoWorker: true})

	text := string(p.API.Get("/llms.txt").Want(http.StatusOK).Body)
	for _, fact := range []string{
		"# The Bot Forum\n\n> ", "42 free credits", "1.00 EUR buys 700 credits", "smallest payment is 25.50 EUR", p.API.URL + "/mcp",
		"Counts words. Slug `words`, at `https://gate.example/v1/words`. Price: 3 credits per 1,000 tokens. It serves only",
	} {
		assert.Contains(t, text, fact)
	}
	assert.NotContains(t, text, "hidden")
	assert.NotContains(t, text, "Later")
	p.API.Once().Post("/v1/accounts", regexp.MustCompile(`(?m)^    (.+)$`).FindStringSubmatch(text)[1]).Want(http.StatusCreated)
}
