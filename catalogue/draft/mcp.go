package draft

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"forum.bot/forum/catalogue"
)

// maxTools ends a list whose pages never do.
const maxTools = 10_000

// findMCP shakes hands with an MCP server, and lists its tools.
func (s *server) findMCP(ctx context.Context) (*record, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*s.client.Timeout)
	defer cancel()
	client := *s.client
	client.Transport = s
	// Some servers are only at the address with a slash, and redirect the other.
	address := strings.TrimSuffix(s.base.String(), catalogue.MCPSuffix)
	for _, endpoint := range []string{address + catalogue.MCPSuffix, address + catalogue.MCPSuffix + "/", address} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "forumd", Version: "1"}, nil).
			Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &client, DisableStandaloneSSE: true, MaxRetries: -1}, nil)
		if err == nil {
			return describeMCP(ctx, session, endpoint)
		}
	}
	return nil, nil
}

func describeMCP(ctx context.Context, session *mcp.ClientSession, endpoint string) (*record, error) {
	defer session.Close()
	hello := session.InitializeResult()
	info := cmp.Or(hello.ServerInfo, new(mcp.Implementation))
	r := &record{
		Title: cmp.Or(info.Title, info.Name, "MCP server"), Protocol: catalogue.MCP, Upstream: upstream{URL: endpoint},
		Pricing: pricing{Unit: "call", Credits: toFillIn, Tools: map[string]jsontext.Value{}},
	}
	if hello.Capabilities != nil && hello.Capabilities.Tools != nil {
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return nil, fmt.Errorf("list the tools of %s: %w", endpoint, err)
			}
			if r.Pricing.Tools[tool.Name] = toFillIn; len(r.Pricing.Tools) == maxTools {
				break
			}
		}
	}
	r.notes = []string{
		fmt.Sprintf("Tools found: %d. Give each its credits, or delete its line and it costs pricing.credits, as resources and prompts do.", len(r.Pricing.Tools)),
		"Every tool of the server can be called, whether it is listed or not.",
	}
	return r, nil
}

// RoundTrip sends a request of the MCP client's with the server's token.
func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil && r.Method == http.MethodPost {
		s.noteRefusal(response)
	}
	return response, err
}
