package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// These are the cases of a product with routes, and of a language model.
const (
	routeCount = 50
	// modelRole makes this program the language model.
	modelRole = "model"
)

// serveModel answers with 600 bytes, or under /streamed with 100 chunks. It reads
// nothing from the request, so that its own work hides little of a proxy's.
func serveModel() http.Handler {
	const (
		head  = `{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion","created":1790000000,"model":"small","choices":`
		usage = `"usage":{"prompt_tokens":500,"completion_tokens":100,"total_tokens":600}}`
	)
	whole := []byte(head + `[{"index":0,"message":{"role":"assistant","content":"` + strings.Repeat("word ", 65) + `"},"finish_reason":"stop"}],` + usage)
	chunk := []byte("data: " + head + `[{"index":0,"delta":{"content":"word "},"finish_reason":null}]}` + "\n\n")
	ending := []byte("data: " + head + `[],` + usage + "\n\ndata: [DONE]\n\n")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if !strings.HasPrefix(r.URL.Path, "/streamed") {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(whole)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		control := http.NewResponseController(w)
		for range 100 {
			_, _ = w.Write(chunk)
			_ = control.Flush()
		}
		_, _ = w.Write(ending)
	})
}

// startProducts starts the model and a plain proxy to it, and adds the records.
func (r *rig) startProducts() error {
	model, err := r.startYardstick(modelRole)
	if err != nil {
		return err
	}
	r.plainModelProxy, err = r.startYardstick(model)

	write := func(slug, url, fields string) error {
		const record = `{"slug": %q, "title": "Bench", "status": "active", "fulfillment": "proxy", "upstream": {"url": %q, "max_concurrent": 2000}, %s}`
		return os.WriteFile(filepath.Join(r.dir, "contracts", "catalogue", slug+".json"), fmt.Appendf(nil, record, slug, url, fields), 0o600)
	}
	routes := make([]string, routeCount)
	for i := range routes {
		routes[i] = fmt.Sprintf(`{"match": "GET /kind%d/{id}/report"}`, i)
	}
	// The model's usage comes to one credit, so the books can be held against the answers.
	const rates = `"protocol": "openai", "pricing": {"unit": "token", "models": {"small": {"input": 1000, "output": 5000}}}`
	return errors.Join(err,
		write("routed", r.bare, `"pricing": {"unit": "call", "credits": 1}, "routes": [`+strings.Join(routes, ",")+`]`),
		write("whole", model+"/whole", rates), write("streamed", model+"/streamed", rates),
	)
}

func chat(path string, stream bool) request {
	return request{path: path + "/chat/completions", body: fmt.Sprintf(`{"model":"small","stream":%t,"messages":[{"role":"user","content":%q}]}`, stream, strings.Repeat("word ", 400))}
}

func (r *rig) productCases() []benchCase {
	busy := r.callers[:busyCallers]
	routed := make([]request, len(busy))
	for i, c := range busy {
		routed[i] = request{path: fmt.Sprintf("/v1/routed/kind%d/%d/report", i%routeCount, i), headers: bearer(c.secret)}
	}
	charged := func(name string, requests []request, want string, target float64, against *benchCase) benchCase {
		return benchCase{name: name, baseURL: r.gate, requests: requests, want: want, tally: creditsSpent, stores: "ledger", target: target, against: against}
	}
	completion := func(slug string, stream bool, want string, target float64) benchCase {
		against := yardstick(r.plainModelProxy, chat("/"+slug, stream), want)
		return charged("Chat completion by the token, "+slug, asEach(busy, chat("/v1/"+slug, stream)), want, target, against)
	}
	return []benchCase{
		charged("Proxied call among 50 routes", routed, "ok", 0.9, yardstick(r.plainProxy, request{path: "/"}, "ok")),
		completion("whole", false, "total_tokens", 0.6),
		completion("streamed", true, "[DONE]", 0.75),
	}
}
