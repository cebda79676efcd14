package catalogue_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func tools(list string) string {
	return `"protocol": " MCP", "pricing": {"unit": "call", "credits": 5, "tools": {` + list + `}}`
}

func TestNoSpellingOfAToolIsCheaper(t *testing.T) {
	product := checked(t, tools(`"deep_search": 20, "echo": 0, "Deep-Search": 7`))
	for name, want := range map[string]int64{
		"deep_search": 20, "Deep-Search": 7, "echo": 0, "other": 5,
		"DEEP_SEARCH": 20, "deep search": 20, "deepSearch": 20, "ｄeep_ſearch": 20, "Echo": 5,
	} {
		assert.Equal(t, want, product.Pricing.ToolPrice(name), name)
	}
	var lines []string
	for _, quote := range product.Quotes() {
		lines = append(lines, fmt.Sprint(quote.Item, ": ", quote.Pricing))
	}
	assert.Equal(t, []string{
		"Deep-Search: 7 credits per call", "deep_search: 20 credits per call", "echo: Free", "any other tool, resource or prompt: 5 credits per call",
	}, lines)
}

func TestFaultsInTools(t *testing.T) {
	for members, want := range map[string]string{
		tools(`"search": null`):                         "pricing.tools.search",
		tools(`"search": -1`):                           "pricing.tools.search",
		tools(`"search ": 1`):                           "exact name",
		tools(``) + `, "routes": [{"match": "GET /x"}]`: "routes",
		`"protocol": "mcp", "pricing": {"unit": "row", "credits": 1, "max_units": 5}`: "pricing.unit",
		`"pricing": {"unit": "call", "credits": 1, "tools": {"search": 2}}`:           `needs "protocol": "mcp"`,
	} {
		_, faults := check(t, members)
		assert.Contains(t, fmt.Sprint(faults), want, members)
	}
}
