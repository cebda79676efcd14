// Package llm is what the protocols for language models share: it checks and
// rewrites a request, and counts the tokens of an answer as that passes. A
// protocol is a set of tables that drive it. None of them knows of the ledger.
//
// An upstream gets only options that a protocol or the seller has listed, each
// once and under its exact name, so it runs the model that is priced. Of an
// answer, only the last event waits, until it has been paid for.
package llm

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/envelope"
)

// MaxBody is the size of the largest request, in bytes.
const MaxBody = 32 << 20

// Protocol describes one API for language models. Its paths continue an SDK's base URL.
type Protocol struct {
	// Endpoints are what can be posted to, by path.
	Endpoints map[string]*Endpoint
	// Headers are those of a caller's that the upstream gets, in canonical form,
	// beside the ones that all protocols pass on.
	Headers []string
	// Queries are the query strings that the upstream gets. Any other is dropped,
	// since some servers take a model from there.
	Queries []string
	// ModelsPath is where the models are listed, and below which each is described.
	ModelsPath string
	// Models returns what is served there.
	Models func(product *catalogue.Listing) Models
}

// Endpoint is one kind of call.
type Endpoint struct {
	// Options are the members that a request may have, beside model.
	Options Members
	// Rewrite, if it is set, changes a request that has passed the checks.
	Rewrite func(*Request) error
	// Answer says where an answer reports its usage. Without it, calls are free.
	Answer *Layout
}

// Models is a product's list of models as JSON, and each model's entry by name.
type Models struct {
	List    []byte
	Entries map[string][]byte
}

// EncodeModels returns a list, whose entries go with the names in order.
func EncodeModels[List, Entry any](list List, names []string, entries []Entry) Models {
	models := Models{Entries: map[string][]byte{}}
	models.List, _ = json.Marshal(list) // The names have been read from JSON.
	for i, name := range names {
		models.Entries[name], _ = json.Marshal(entries[i]) // Likewise.
	}
	return models
}

// Product is a catalogue record and the protocol that it speaks.
type Product struct {
	protocol *Protocol
	record   *catalogue.Product
	models   Models
}

// NewProduct takes a record that has been checked.
func NewProduct(protocol *Protocol, record *catalogue.Product) *Product {
	return &Product{protocol: protocol, record: record, models: protocol.Models(&record.Listing)}
}

// Route returns the endpoint of a call that is for the upstream, or else the JSON
// with which the gate answers it. The path is escaped.
func (p *Product) Route(method, path string) (*Endpoint, []byte, error) {
	if endpoint := p.protocol.Endpoints[path]; endpoint != nil && method == http.MethodPost {
		return endpoint, nil, nil
	}
	if method == http.MethodGet || method == http.MethodHead {
		if path == p.protocol.ModelsPath {
			return nil, p.models.List, nil
		}
		if name, ok := strings.CutPrefix(path, p.protocol.ModelsPath+"/"); ok {
			if entry := p.models.Entries[catalogue.Unescape(name)]; entry != nil {
				return nil, entry, nil
			}
			return nil, nil, p.unknownModel()
		}
	}
	posts := strings.Join(slices.Sorted(maps.Keys(p.protocol.Endpoints)), ", POST ")
	return nil, nil, envelope.New(envelope.NotFound, "Below its base URL, this product serves only POST %s and GET %s.", posts, p.protocol.ModelsPath)
}

func (p *Product) unknownModel() error {
	return envelope.New(envelope.NotFound, "No model of this name is sold here. The models are: %.1000s.", strings.Join(p.record.Pricing.ModelNames(), ", "))
}

// sharedHeaders cannot change what a call costs, or whose bill it goes on.
var sharedHeaders = []string{"Accept", "User-Agent", "Idempotency-Key", "Traceparent", "Tracestate"}

// CleanHeader leaves of a caller's header what the upstream may see. Gateways and
// providers take a model, a project or a tier from headers of their own.
func (p *Product) CleanHeader(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return !slices.Contains(sharedHeaders, name) && !slices.Contains(p.protocol.Headers, name)
	})
	header["Content-Type"] = []string{"application/json"}
	// Compression would hide the usage.
	header["Accept-Encoding"] = []string{"identity"}
}

// sellersOwn begin the headers in which an upstream speaks of the seller's account there.
var sellersOwn = []string{"Openai-", "Anthropic-", "X-Ratelimit-", "X-Litellm-"}

// CleanAnswer drops them from an answer's header.
func CleanAnswer(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return slices.ContainsFunc(sellersOwn, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// CleanQuery returns a caller's query string if the upstream may see it.
func (p *Product) CleanQuery(query string) string {
	if slices.Contains(p.protocol.Queries, query) {
		return query
	}
	return ""
}
