package apitest

import (
	"bytes"
	"net/http"
	"os"

	"github.com/stretchr/testify/require"
)

// SameDocument fails the test unless a file holds the listener's OpenAPI document,
// with fileURL as its server. With UPDATE_OPENAPI set, it writes the file first.
func (c *Client) SameDocument(file, fileURL string) {
	c.t.Helper()
	served := bytes.ReplaceAll(c.Get("/openapi.json").Want(http.StatusOK).Body, []byte(c.Spec.Servers[0].URL), []byte(fileURL))
	if os.Getenv("UPDATE_OPENAPI") != "" {
		require.NoError(c.t, os.WriteFile(file, served, 0o600))
	}
	stored, err := os.ReadFile(file)
	require.NoError(c.t, err)
	require.Equal(c.t, string(served), string(stored), "%s is stale; run make openapi", file)
}
