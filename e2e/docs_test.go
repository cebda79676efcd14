//go:build docs

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/llmtest"
)

// examples returns a page's blocks of shell.
func examples(t *testing.T, page string) []string { return blocksOf(t, page, "sh") }

func blocksOf(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// paste runs a block as a reader would, in the node's folder and with its ports.
func (n *node) paste(block string) string {
	n.t.Helper()
	ports := strings.NewReplacer("localhost:8080", n.setting("API_ADDR"), "localhost:8082", n.setting("GATE_ADDR"))
	shell := exec.CommandContext(n.t.Context(), "bash", "-euo", "pipefail", "-c", ports.Replace(block))
	shell.Dir = filepath.Dir(n.logPath)
	output, err := shell.CombinedOutput()
	require.NoError(n.t, err, "%s", output)
	return string(output)
}

func TestDocsReadmeJourney(t *testing.T) {
	t.Parallel()
	output := startDev(t).paste(examples(t, "README.md")[1])
	for _, want := range []string{"Forum-Credits-Charged: 1", `"tier":"verified"`, `"remaining_credits":10999`} {
		assert.Contains(t, output, want)
	}
}

// TestDocsSelling runs each example: its record, the command that starts Forum, and
// its first calls.
func TestDocsSelling(t *testing.T) {
	t.Parallel()
	weather := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "sunny at ", r.URL.Path, " for ", r.Header.Get("Authorization"))
	}))
	t.Cleanup(weather.Close)
	model := httptest.NewServer(llmtest.Handler())
	t.Cleanup(model.Close)
	tools := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "search"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, struct{}, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "found it"}}}, struct{}{}, nil
	})
	toolServer := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(toolServer.Close)
	here := strings.NewReplacer("http://127.0.0.1:3001", toolServer.URL, "http://127.0.0.1:9000", weather.URL, "http://127.0.0.1:8000", model.URL, "bin/forumd", binary)
	blocks := examples(t, "docs/selling.md")
	require.Len(t, blocks, 14)
	signup, drafting := blocks[0], blocks[13]

	for i, example := range []struct {
		name  string
		wants []string
	}{
		{"routes", []string{
			"Forum-Credits-Charged: 3", "Forum-Credits-Remaining: 997", "sunny at /today for Bearer your-token", "404 Not Found", "sunny at /openapi.json",
			"GET /history/{year}  50 credits per call  $0.05",
		}},
		{"model", []string{strings.Repeat(llmtest.Word, 20), `"output_tokens":20`, `"slug": "mine"`, "small, output"}},
		{"tools", []string{"Price: 20 credits per call that succeeds.", "found it", "Forum-Credits-Charged: 20", "Forum-Credits-Remaining: 980", "any other tool"}},
		{"front door", []string{`"allowed":true`, `"credits_charged":24`, "2 credits per page"}},
	} {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			record, run, calls := blocks[1+3*i], blocks[2+3*i], blocks[3+3*i]
			n := newNode(t, []string{"dev"})
			n.paste(here.Replace(record))
			variables, ok := strings.CutSuffix(run, " make run\n")
			require.True(t, ok)
			n.env = append(n.env, strings.Fields(variables)...)

			output := n.start().paste(here.Replace(signup + calls + drafting))
			for _, want := range example.wants {
				assert.Contains(t, output, want)
			}
			assert.NotContains(t, output, "sunny at /admin")
		})
	}
}

func TestDocsReadmeModel(t *testing.T) {
	t.Parallel()
	model := httptest.NewServer(llmtest.Handler())
	defer model.Close()
	record := strings.Replace(blocksOf(t, "README.md", "json")[0], "http://127.0.0.1:8000", model.URL, 1)
	n := startDev(t, catalogue(t, record))
	answer := apitest.Plain(t, n.Gate.URL).As(n.signUp().Key.Secret).Post("/v1/llm/chat/completions", `{"model": "small", "messages": []}`)
	assert.Equal(t, "3", answer.Want(http.StatusOK).Header.Get("Forum-Credits-Charged"), "4,096 tokens at 600 for a million")
}
