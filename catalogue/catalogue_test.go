package catalogue_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/validate"
)

// check reads a proxied product that has the given members.
func check(t require.TestingT, members string) (*catalogue.Product, validate.Faults) {
	product := &catalogue.Product{Upstream: catalogue.Upstream{URL: "http://127.0.0.1:9000"}}
	record := `{"slug": "p", "title": "P", "status": "active", "fulfillment": "proxy", ` + members + `}`
	require.NoError(t, json.Unmarshal([]byte(record), product, json.RejectUnknownMembers(true)))
	var faults validate.Faults
	product.Check(&faults)
	return product, faults
}

func checked(t require.TestingT, members string) *catalogue.Product {
	product, faults := check(t, members)
	require.Empty(t, faults)
	return product
}

func routes(list string) string {
	return `"pricing": {"unit": "call", "credits": 3}, "routes": [` + list + `]`
}

func models(protocol, list string) string {
	return `"protocol": "` + protocol + `", "pricing": {"unit": "token", "models": {` + list + `}}`
}

const (
	companies = `
		{"match": "GET /companies/{id}"},
		{"match": "GET /companies/{id}/report", "credits": 50, "min_tier": "verified"},
		{"match": " get  /jobs/{id}", "credits": 0},
		{"match": "GET /openapi.json", "public": true},
		{"match": "POST /search", "pricing": {"unit": "row", "credits": 1, "per": 10, "max_units": 1000}}`
	small = `"small": {"input": 150, "cached_input": 15, "output": 600, "upstream_model": "org/small-8b"}`
)

func TestFaultsInRoutesAndModels(t *testing.T) {
	for members, fault := range map[string]string{
		routes(``):                                                                        "routes must list",
		routes(`{"match": "companies"}`):                                                  "routes.0.match must be a path",
		routes(`{"match": "GET example.com/a"}`):                                          "routes.0.match must be a path",
		routes(`{"match": "GET /a?b=1"}`):                                                 "routes.0.match must be a path",
		routes(`{"match": "FETCH /a"}`):                                                   "routes.0.match must name no method",
		routes(`{"match": "/a/:id"}`):                                                     "routes.0.match must write a wildcard",
		routes(`{"match": "/a/*"}`):                                                       "routes.0.match must write a wildcard",
		routes(`{"match": "/a//b"}`):                                                      "routes.0.match must have no empty",
		routes(`{"match": "/a/{id}.json"}`):                                               "routes.0.match is not usable",
		routes(`{"match": "/{a}/x"}, {"match": "/y/{b}"}`):                                "routes.1.match is not usable: /y/{b} and /{a}/x both match",
		routes(`{"match": "/a", "credits": -1}`):                                          "routes.0.credits must be from 0",
		routes(`{"match": "/a", "public": true, "credits": 2}`):                           "routes.0 is public",
		routes(`{"match": "/a", "min_tier": "gold"}`):                                     "routes.0.min_tier must be",
		routes(`{"match": "/a", "pricing": {"unit": "call"}}`):                            "routes.0.pricing.credits must be",
		routes(`{"match": "/a"}`) + `, "sub_spec": "/a"`:                                  "sub_spec must be",
		models("openai", small) + `, "routes": [{"match": "/a"}]`:                         "routes are for proxy products whose protocol is http",
		models("http", small):                                                             `pricing.models needs "protocol"`,
		models("grpc", small):                                                             "protocol must be",
		models("openai", ``):                                                              "pricing.models must name",
		models("openai", `"m": {"output": 1}`):                                            "pricing.models.m.input is required",
		models("openai", `"m": {"input": 1, "max_output_tokens": 9}`):                     "pricing.models.m.output is required",
		models("anthropic", `"m": {"input": 1}`):                                          "pricing.models.m.output is required",
		models("openai", `"m": {"input": 1, "output": -1}`):                               "pricing.models.m.output must be from 0",
		models("openai", `"a b": {"input": 1}`):                                           "pricing.models.a b must have a name",
		models("anthropic", small) + `, "upstream": {"url": "http://127.0.0.1:9000/v1/"}`: "upstream.url must be the base URL",
	} {
		_, faults := check(t, members)
		if assert.Len(t, faults, 1, members) {
			assert.Contains(t, faults[0], fault)
			assert.NotContains(t, faults[0], ".go")
		}
	}
}

func TestAListingHasEveryRateAndNothingOfTheUpstream(t *testing.T) {
	product := checked(t, models(" OpenAI", small+`, "embed": {"input": 20}`))
	published, err := json.Marshal(product.Pricing)
	require.NoError(t, err)
	assert.JSONEq(t, `{"unit": "token", "credits": 600, "per": 1000000, "models": {
		"small": {"input": 150, "cached_input": 15, "cache_write": 150, "output": 600, "max_output_tokens": 4096},
		"embed": {"input": 20, "cached_input": 20, "cache_write": 20}}}`, string(published))
	assert.Equal(t, map[string]string{"small": "org/small-8b", "embed": "embed"}, product.Upstream.Models)
	assert.Equal(t, 600, product.Upstream.TimeoutSeconds)
}

func TestTokensArePricedExactly(t *testing.T) {
	model := checked(t, models("openai", `"m": {"input": 150, "cached_input": 15, "cache_write": 200, "output": 100000000}`)).Pricing.Models["m"]
	assert.EqualValues(t, 7*150+5*15+3*200+200_000_000, model.Price(catalogue.Tokens{Input: 7, CachedInput: 5, CacheWrite: 3, Output: 2}))
	assert.EqualValues(t, 10*200, model.Ceiling(10, 0))
	assert.Equal(t, int64(1e17), model.Price(catalogue.Tokens{Output: 1 << 62}), "a count is capped before it can overflow")
}

func TestQuotesListEveryPrice(t *testing.T) {
	list := func(members string) string {
		var lines []string
		for _, quote := range checked(t, members).Quotes() {
			lines = append(lines, fmt.Sprintf("%s|%s|%s", quote.Item, quote.Pricing, quote.Terms()))
		}
		return strings.Join(lines, "\n")
	}
	assert.Equal(t, "|3 credits per call|", list(`"pricing": {"unit": "call", "credits": 3}`))
	assert.Equal(t, `GET /companies/{id}|3 credits per call|
GET /companies/{id}/report|50 credits per call|verified accounts only
GET /jobs/{id}|Free|
GET /openapi.json|Free|needs no key
POST /search|1 credit per 10 rows|at most 100 credits per call`, list(routes(companies)))
	assert.Equal(t, `small, input|150 credits per 1,000,000 tokens|
small, cached input|15 credits per 1,000,000 tokens|
small, output|600 credits per 1,000,000 tokens|at most 4,096 tokens in an answer`, list(models("openai", small)))
}
