package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// toolRole makes this program an MCP server.
const toolRole = "tool"

// serveTool answers with 600 bytes, in JSON or, under /events, as one event. It reads
// only the request's id.
func serveTool() http.Handler {
	result := `{"jsonrpc":"2.0","result":{"content":[{"type":"text","text":"` + strings.Repeat("word ", 105) + `"}]},"id":`
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID jsontext.Value `json:"id"`
		}
		_ = json.UnmarshalRead(r.Body, &request) // A probe has no body.
		response := result + string(request.ID) + "}"
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/events" {
			w.Header().Set("Content-Type", "text/event-stream")
			response = "event: message\ndata: " + response + "\n\n"
		}
		_, _ = io.WriteString(w, response)
	})
}

// startTools starts the server and a plain proxy to it, and adds the records.
func (r *rig) startTools() error {
	server, err := r.startYardstick(toolRole)
	if err != nil {
		return err
	}
	r.plainToolProxy, err = r.startYardstick(server)
	for _, slug := range []string{"json", "events"} {
		const record = `{"slug": %q, "title": "Bench", "status": "active", "fulfillment": "proxy", "protocol": "mcp",
			"pricing": {"unit": "call", "credits": 5, "tools": {"search": 1}}, "upstream": {"url": %q, "max_concurrent": 2000}}`
		err = errors.Join(err, os.WriteFile(filepath.Join(r.dir, "contracts", "catalogue", slug+".json"), fmt.Appendf(nil, record, slug, server+"/"+slug), 0o600))
	}
	return err
}

func toolCall(path, name, arguments string) request {
	return request{
		path: path, headers: "Accept: application/json, text/event-stream\r\n",
		body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`,
	}
}

func search(path string) request {
	return toolCall(path, "search", `{"query":"companies in Lisbon","limit":10}`)
}

func (r *rig) toolCases() []benchCase {
	charged := func(name, path string) benchCase {
		requests, against := asEach(r.callers[:busyCallers], search("/v1"+path)), yardstick(r.plainToolProxy, search(path), "word")
		return benchCase{name: name, baseURL: r.gate, requests: requests, want: "word", tally: creditsSpent, stores: "ledger", target: 0.6, against: against}
	}
	return []benchCase{charged("Priced MCP tool, in JSON", "/json"), charged("Priced MCP tool, as an event", "/events")}
}
