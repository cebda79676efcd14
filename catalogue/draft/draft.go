// Package draft writes a first catalogue record from what a server says of itself.
// It only reads, and only from the host that it is given. Every price is left as
// null, which no check accepts, so nothing goes on sale at a price nobody chose.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"forum.bot/forum/catalogue"
)

// Source is the server to describe.
type Source struct {
	// URL is its base, or its OpenAPI document.
	URL string
	// Slug is made from the title if it is empty.
	Slug string
	// Token is sent if it is set. The record names only TokenVariable.
	Token, TokenVariable string
}

// Draft is a record, and what its reader should know.
type Draft struct {
	JSON  []byte
	Notes []string
}

// record has the fields that a draft fills in, in the order that reads best.
type record struct {
	Slug        string                `json:"slug"`
	Title       string                `json:"title"`
	Description string                `json:"description,omitempty"`
	Status      string                `json:"status"`
	Fulfillment catalogue.Fulfillment `json:"fulfillment"`
	Protocol    catalogue.Protocol    `json:"protocol,omitempty"`
	Pricing     pricing               `json:"pricing"`
	Routes      []catalogue.Route     `json:"routes,omitempty"`
	SubSpec     string                `json:"sub_spec,omitempty"`
	Upstream    upstream              `json:"upstream"`

	notes []string
}

type pricing struct {
	Unit    string                    `json:"unit"`
	Credits jsontext.Value            `json:"credits,omitzero"`
	Models  map[string]rates          `json:"models,omitempty"`
	Tools   map[string]jsontext.Value `json:"tools,omitempty"`
}

type upstream struct {
	URL        string            `json:"url"`
	HealthPath string            `json:"health_path,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
}

// toFillIn stands for a price.
var toFillIn = jsontext.Value("null")

// New asks a server for its models, its OpenAPI document and its MCP tools.
func New(ctx context.Context, source Source) (*Draft, error) {
	s, err := newServer(source)
	if err != nil {
		return nil, err
	}
	r, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	r.Slug, r.Status, r.Fulfillment = slug(cmp.Or(source.Slug, r.Title)), "active", catalogue.Proxy
	if reference := "${" + source.TokenVariable + "}"; source.Token != "" {
		r.Upstream.Headers = map[string]string{"Authorization": "Bearer " + reference}
		if r.Protocol == catalogue.Anthropic {
			r.Upstream.Headers = map[string]string{"X-Api-Key": reference}
		}
	}
	text, err := json.Marshal(r, jsontext.WithIndent("  "), json.Deterministic(true))
	return &Draft{JSON: text, Notes: r.notes}, err
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func slug(title string) string {
	dashed := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(title), "-"), "-")
	return cmp.Or(strings.TrimRight(fmt.Sprintf("%.40s", dashed), "-"), "api")
}

// maxDocument is larger than the largest public APIs' descriptions.
const maxDocument = 64 << 20

type server struct {
	// base has no trailing slash.
	base   *url.URL
	token  string
	client *http.Client
	// refused is set once the server has asked for credentials.
	refused bool
}

func newServer(source Source) (*server, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(source.URL), "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || base.RawQuery != "" {
		return nil, errors.New("the URL must begin with http:// or https://, and have no password or query")
	}
	base.Fragment = ""
	// A redirect could take the token to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &server{base: base, token: source.Token, client: &http.Client{Timeout: 15 * time.Second, CheckRedirect: stay}}, nil
}

func (s *server) describe(ctx context.Context) (*record, error) {
	// MCP's handshake is a POST, so it comes last unless the address asks for it.
	finders := []func(context.Context) (*record, error){s.findModels, s.findOpenAPI, s.findMCP}
	if strings.HasSuffix(s.base.Path, catalogue.MCPSuffix) {
		slices.Reverse(finders)
	}
	for _, find := range finders {
		if r, err := find(ctx); r != nil || err != nil {
			return r, err
		}
	}
	if s.refused {
		return nil, fmt.Errorf("%s refused to describe itself; put its token in an environment variable, and name that with --token-env", s.base)
	}
	return &record{
		Title: s.base.Hostname(), Pricing: pricing{Unit: "call", Credits: toFillIn},
		Routes: []catalogue.Route{{Match: "GET /replace/with/{your}/path"}}, Upstream: upstream{URL: s.base.String()},
		notes: []string{"Found no list of models, OpenAPI document or MCP server. List the routes that you sell, and fill in pricing.credits."},
	}, nil
}

// get returns what is at a URL, or nil if the server answers that nothing is.
func (s *server) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Anthropic-Version", anthropicVersion)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
		request.Header.Set("X-Api-Key", s.token)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.noteRefusal(response)
		return nil, nil
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDocument))
}

func (s *server) noteRefusal(response *http.Response) {
	s.refused = s.refused || response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
}
