package contracts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
)

const weather = `{"slug": "weather", "title": "Weather", "status": "active", "fulfillment": "proxy",
"pricing": {"unit": "call", "credits": 3},
"upstream": {"url": "http://127.0.0.1:9000"}}`

// load takes names and contents in turn.
func load(t *testing.T, files ...string) (*contracts.Set, error) {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return contracts.Load(dir)
}

func TestOwnFilesReplaceOnlyTheirPart(t *testing.T) {
	builtIn, err := contracts.Load("")
	require.NoError(t, err)
	own, err := load(t, "catalogue/Weather.JSON", "\uFEFF"+strings.ReplaceAll(weather, "\n", "\r\n"), "catalogue/._weather.json", "\x00", "README.md", "")
	require.NoError(t, err)

	assert.Equal(t, builtIn.Money, own.Money)
	assert.Equal(t, builtIn.Terms, own.Terms)
	require.Len(t, own.Products, 1)
	assert.Equal(t, apitypes.Untrusted, own.Products[0].MinTier)
	assert.Equal(t, catalogue.Upstream{URL: "http://127.0.0.1:9000", TimeoutSeconds: 30, MaxConcurrent: 256}, own.Products[0].Upstream)
}

func TestFaultsNameFileAndField(t *testing.T) {
	for _, c := range []struct{ from, to, fault string }{
		{`"weather"`, `"My Weather"`, "slug must be"},
		{`, "credits": 3`, ``, "pricing.credits must be"},
		{`3`, `"3"`, "pricing.credits must be a whole number"},
		{`3`, `0.5`, "pricing.credits must be a whole number"},
		{`"call"`, `"token"`, "pricing.max_units must be"},
		{`3`, `3, "per": 10`, "pricing.per and pricing.max_units"},
		{`"upstream"`, `"Upstream"`, "Upstream is not a known field"},
		{`http://127`, `127`, "upstream.url must be"},
		{`"proxy"`, `"builtin"`, "slug must be agentboard"},
		{`3}`, `3,}`, "the JSON is malformed on line 2"},
		{`Weather`, "M\xe9t\xe9o", "the JSON is not valid UTF-8"},
	} {
		_, err := load(t, "catalogue/w.json", strings.Replace(weather, c.from, c.to, 1))
		assert.ErrorContains(t, err, "catalogue/w.json: "+c.fault)
	}

	_, err := load(t, "money.json", `{"currency": "JPY"}`, "catalogue/a.json", weather, "catalogue/b.json", weather, "tos/t.json", `{}`)
	for _, fault := range []string{"money.json: currency", "money.json: credits_per_minor", "two files have the slug weather", "tos/t.json: version"} {
		assert.ErrorContains(t, err, fault)
	}
	for _, misplaced := range []string{"weather.json", "catalog/weather.json"} {
		_, err = load(t, misplaced, weather)
		assert.ErrorContains(t, err, "would not be read")
	}
}

func TestFormatAmount(t *testing.T) {
	assert.Equal(t, "$1,000.05", contracts.FormatAmount(100_005, "USD"))
	assert.Equal(t, "-0.50 EUR", contracts.FormatAmount(-50, "EUR"))
	assert.Equal(t, "$0.003", contracts.Money{Currency: "USD", CreditsPerMinor: 10}.Worth(3))
	assert.Equal(t, "$1,500.00", contracts.Money{Currency: "USD", CreditsPerMinor: 10}.Worth(1_500_000))
	assert.Equal(t, "0.013333 EUR", contracts.Money{Currency: "EUR", CreditsPerMinor: 3}.Worth(4))
}
