//go:build docs

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// examples returns a page's blocks of shell.
func examples(t *testing.T, page string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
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

func TestDocsSellingAnAPI(t *testing.T) {
	t.Parallel()
	weather := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "sunny at ", r.URL.Path, " for ", r.Header.Get("Authorization"))
	}))
	defer weather.Close()
	blocks := examples(t, "docs/selling.md")
	require.Len(t, blocks, 3)

	n := newNode(t, []string{"dev"})
	n.paste(strings.Replace(blocks[0], "http://127.0.0.1:9000", weather.URL, 1))
	variables, ok := strings.CutSuffix(blocks[1], " make run\n")
	require.True(t, ok)
	n.env = append(n.env, strings.Fields(variables)...)

	output := n.start().paste(blocks[2])
	for _, want := range []string{"Forum-Credits-Charged: 3", "Forum-Credits-Remaining: 997", "sunny at /today for Bearer your-token"} {
		assert.Contains(t, output, want)
	}
	n.Gate.As(n.run("product", "token", "weather")).Post("/service/v1/reports", `{"status":"operational"}`).Want(http.StatusNoContent)
}
