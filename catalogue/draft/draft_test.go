package draft_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/catalogue/draft"
	"forum.bot/forum/internal/validate"
)

// serve answers one path, to those who have the token.
func serve(t *testing.T, path, body string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == path:
			fmt.Fprint(w, body)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// priced drafts a record, which must pass its check once it has prices, and only then.
func priced(t *testing.T, url string) (catalogue.Product, []string) {
	t.Helper()
	d, err := draft.New(t.Context(), draft.Source{URL: url, Token: "s3cret", TokenVariable: "TOKEN"})
	require.NoError(t, err)
	assert.NotContains(t, string(d.JSON), "s3cret")
	check := func(record string) (product catalogue.Product, faults validate.Faults) {
		require.NoError(t, json.Unmarshal([]byte(record), &product, json.RejectUnknownMembers(true)))
		product.Check(&faults)
		return product, faults
	}
	_, faults := check(string(d.JSON))
	assert.NotEmpty(t, faults)
	product, faults := check(strings.ReplaceAll(string(d.JSON), "null", "5"))
	assert.Empty(t, faults)
	return product, d.Notes
}

func matches(product catalogue.Product) (list []string) {
	for _, route := range product.Routes {
		list = append(list, route.Match)
	}
	return list
}

func TestAListOfModels(t *testing.T) {
	url := serve(t, "/v1/models", `{"object": "list", "data": [{"id": "org/b", "object": "model"}, {"id": "a", "object": "model"}]}`)
	for _, given := range []string{url, url + "/v1/", url + "/v1/models"} {
		product, _ := priced(t, given)
		assert.Equal(t, catalogue.OpenAI, product.Protocol)
		assert.Equal(t, []string{"a", "org/b"}, product.Pricing.ModelNames())
		assert.Equal(t, url+"/v1", product.Upstream.URL)
		assert.Equal(t, map[string]string{"Authorization": "Bearer ${TOKEN}"}, product.Upstream.Headers)
	}

	url = serve(t, "/v1/models", `{"data": [{"id": "a", "type": "model"}], "has_more": false}`)
	product, _ := priced(t, url+"/v1")
	assert.Equal(t, catalogue.Anthropic, product.Protocol)
	assert.Equal(t, url, product.Upstream.URL)
	assert.Equal(t, map[string]string{"X-Api-Key": "${TOKEN}"}, product.Upstream.Headers)
}

func TestAnOpenAPIDocument(t *testing.T) {
	url := serve(t, "/openapi.json", `{"openapi": "3.1.0", "info": {"title": "Company Data (v2)"}, "paths": {
		"/": {"get": {}}, "/companies/{company-id}": {"parameters": [], "get": {"summary": "One"}, "delete": {}},
		"/files/{name}.csv": {"get": {}}, "/{kind}/count": {"get": {}}}}`)
	for _, given := range []string{url, url + "/openapi.json"} {
		product, notes := priced(t, given)
		assert.Equal(t, "company-data-v2", product.Slug)
		assert.Equal(t, url, product.Upstream.URL)
		assert.Equal(t, "/openapi.json", product.SubSpec)
		assert.Equal(t, []string{"GET /openapi.json", "GET /{$}", "GET /companies/{company_id}", "DELETE /companies/{company_id}", "GET /files/{name}"}, matches(product))
		assert.Contains(t, notes[0], `Left out "GET /{kind}/count"`)
	}

	url = serve(t, "/openapi.yaml", "info: {title: Tides}\nservers:\n  - url: https://example.com/api/\npaths:\n  /today:\n    get: {summary: Now}\n")
	product, _ := priced(t, url)
	assert.Equal(t, url+"/api", product.Upstream.URL)
	assert.Equal(t, []string{"GET /today"}, matches(product))
}

func TestAServerThatSaysNothing(t *testing.T) {
	url := serve(t, "/", "<html>")
	product, notes := priced(t, url)
	assert.Len(t, product.Routes, 1, "nothing is opened unasked")
	assert.Contains(t, notes[0], "Found no list")

	_, err := draft.New(t.Context(), draft.Source{URL: url})
	assert.ErrorContains(t, err, "--token-env")
	_, err = draft.New(t.Context(), draft.Source{URL: "localhost:8000"})
	assert.ErrorContains(t, err, "must begin with http://")
}

func TestAnMCPServerIsDraftedWithItsTools(t *testing.T) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "files", Title: "File search"}, nil)
	tools.AddTool(&mcp.Tool{Name: "search", InputSchema: &jsonschema.Schema{Type: "object"}}, nil)
	mux := http.NewServeMux()
	mux.Handle("/mcp/", mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		assert.Equal(t, "Bearer s3cret", r.Header.Get("Authorization"))
		return tools
	}, nil))
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, given := range []string{"", "/mcp"} {
		product, _ := priced(t, server.URL+given)
		assert.Equal(t, "file-search", product.Slug)
		assert.Equal(t, catalogue.MCP, product.Protocol)
		assert.Equal(t, server.URL+"/mcp/", product.Upstream.URL)
		assert.Contains(t, product.Pricing.Tools, "search")
	}
}
