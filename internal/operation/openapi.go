package operation

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"forum.bot/forum/internal/web"
)

// Info heads an OpenAPI document. It and the types below are OpenAPI's objects of
// the same names, with the fields that are used here.
type Info struct {
	Title       string  `json:"title"`
	Version     string  `json:"version"`
	License     License `json:"license"`
	Description string  `json:"description"`
}

// License names the licence of the API.
type License struct {
	Name       string `json:"name"`
	Identifier string `json:"identifier"`
}

// Tag is a group of operations.
type Tag struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Description is what OpenAPI calls an Operation Object.
type Description struct {
	Name        string   `json:"operationId"`
	Tags        []string `json:"tags"`
	Summary     string   `json:"summary"`
	Description string   `json:"description,omitempty"`
	// Tool names the MCP tool that does the same.
	Tool string `json:"x-mcp-tool,omitempty"`
	// Security lists the credentials that will do. See [AnyOf].
	Security   []map[string][]string `json:"security"`
	Parameters []Parameter           `json:"parameters,omitempty"`
	Body       *RequestBody          `json:"requestBody,omitzero"`
	// Responses are by status. Each gets the X-Request-Id header.
	Responses map[string]*Response `json:"responses"`
	// Refusals become further responses.
	Refusals Refusals `json:"-"`
}

// Location is where a parameter is sent.
type Location string

// The locations.
const (
	InPath   Location = "path"
	InQuery  Location = "query"
	InHeader Location = "header"
)

// Parameter describes a [Param] or, without Name and In, the header of a [Response].
type Parameter struct {
	Ref         string             `json:"$ref,omitempty"`
	Name        string             `json:"name,omitempty"`
	In          Location           `json:"in,omitempty"`
	Required    bool               `json:"required,omitzero"`
	Description string             `json:"description,omitempty"`
	Schema      *jsonschema.Schema `json:"schema,omitzero"`
	Example     jsontext.Value     `json:"example,omitzero"`
}

// RequestBody describes a body by its media types.
type RequestBody struct {
	Required bool             `json:"required"`
	Content  map[string]Media `json:"content"`
}

// Response describes the answers that have one status.
type Response struct {
	Ref         string               `json:"$ref,omitempty"`
	Description string               `json:"description,omitempty"`
	Headers     map[string]Parameter `json:"headers,omitempty"`
	Content     map[string]Media     `json:"content,omitempty"`
}

// Media describes a body of one media type.
type Media struct {
	Schema  *jsonschema.Schema `json:"schema"`
	Example jsontext.Value     `json:"example,omitzero"`
}

// Example returns a value as JSON.
func Example[T any](value T) jsontext.Value {
	return must(json.Marshal(value, json.Deterministic(true)))
}

// AnyOf returns the [Description.Security] that any one of the credentials meets.
// The empty name stands for no credential.
func AnyOf(names ...string) []map[string][]string {
	security := make([]map[string][]string, len(names))
	for i, name := range names {
		if name != "" {
			security[i] = map[string][]string{name: nil}
		}
	}
	return security
}

type document struct {
	OpenAPI    string                             `json:"openapi"`
	Info       Info                               `json:"info"`
	Servers    []server                           `json:"servers"`
	Tags       []Tag                              `json:"tags,omitempty"`
	Paths      map[string]map[string]*Description `json:"paths"`
	Components struct {
		SecuritySchemes map[string]SecurityScheme     `json:"securitySchemes,omitempty"`
		Headers         map[string]Parameter          `json:"headers"`
		Responses       map[string]*Response          `json:"responses,omitempty"`
		Schemas         map[string]*jsonschema.Schema `json:"schemas,omitempty"`
	} `json:"components"`
}

type server struct {
	URL string `json:"url"`
}

// SecurityScheme describes a kind of credential.
type SecurityScheme struct {
	Type        string   `json:"type"`
	Scheme      string   `json:"scheme,omitempty"`
	In          Location `json:"in,omitempty"`
	Name        string   `json:"name,omitempty"`
	Description string   `json:"description"`
}

// Bearer describes a credential that is sent as Authorization: Bearer.
func Bearer(description string) SecurityScheme {
	return SecurityScheme{Type: "http", Scheme: "bearer", Description: description}
}

// sharedHeaders are those that many responses refer to.
var sharedHeaders = map[string]Parameter{
	"X-Request-Id":     {Description: "Names this request in the server's log.", Required: true, Schema: &jsonschema.Schema{Type: "string"}},
	"Retry-After":      {Description: "The same seconds as retry_after.", Schema: &jsonschema.Schema{Type: "integer"}},
	web.HeaderReplayed: {Description: "true when this is the answer to an earlier request, and otherwise absent.", Schema: &jsonschema.Schema{Type: "string"}},
}

func (r *Response) addHeader(shared string) {
	if r.Headers == nil {
		r.Headers = map[string]Parameter{}
	}
	r.Headers[shared] = Parameter{Ref: "#/components/headers/" + shared}
}

// Document returns the OpenAPI document of all that has been added so far.
func (api *API) Document() []byte {
	d := document{OpenAPI: "3.1.0", Info: api.config.Info, Servers: []server{{api.config.BaseURL}}, Tags: api.config.Tags, Paths: api.paths}
	d.Components.Headers, d.Components.Responses, d.Components.Schemas = sharedHeaders, api.responses, api.schemas.named
	d.Components.SecuritySchemes = api.config.Credentials
	return append(must(json.Marshal(d, json.Deterministic(true), jsontext.WithIndent("  "))), '\n')
}
