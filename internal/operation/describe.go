package operation

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

// Describe puts a route in the document, and leaves serving it to the caller.
func (api *API) Describe(method, path string, description Description) {
	responses := api.refusalResponses(description.Refusals)
	for status, response := range description.Responses {
		responses[status] = withRequestID(*response)
	}
	description.Responses = responses
	if api.paths[path] == nil {
		api.paths[path] = map[string]*Description{}
	}
	api.paths[path][strings.ToLower(method)] = &description
}

// Share names a response that several routes have, and returns a reference to it.
func (api *API) Share(name string, response Response) *Response {
	api.responses[name] = withRequestID(response)
	return &Response{Ref: "#/components/responses/" + name}
}

func withRequestID(response Response) *Response {
	if response.Ref == "" {
		response.Headers = maps.Clone(response.Headers)
		response.addHeader("X-Request-Id")
	}
	return &response
}

// JSON returns the content of a body that is JSON, and is like the example.
func JSON[T any](api *API, example T) map[string]Media {
	return map[string]Media{echo.MIMEApplicationJSON: {Schema: api.Schema(reflect.TypeFor[T]()), Example: Example(example)}}
}

func (e *endpoint[Caller, In, Out]) describe() Description {
	d := Description{
		Name: e.Name, Tags: []string{e.Tag}, Summary: e.Summary, Description: e.Description,
		Security: AnyOf(e.Access.Credentials...), Responses: map[string]*Response{}, Refusals: Refusals{},
	}
	for _, refusals := range []Refusals{e.api.config.Refusals, e.Access.Refusals, e.Refusals} {
		maps.Copy(d.Refusals, refusals)
	}
	for _, param := range e.Params {
		d.Parameters = append(d.Parameters, param.Parameter)
	}
	if e.Tool != nil {
		d.Tool = e.Tool.Name
	}
	if e.Body != nil {
		d.Body = &RequestBody{Required: !e.Body.Optional, Content: JSON(e.api, e.Body.Example)}
	}
	for _, answer := range e.Answers {
		response := &Response{Description: answer.Description}
		if !e.bodiless {
			schema := e.api.Schema(cmp.Or(answer.Schema, reflect.TypeFor[Out]()))
			if e.Relay != nil {
				schema = &jsonschema.Schema{OneOf: []*jsonschema.Schema{schema, e.api.Schema(reflect.TypeFor[apitypes.Refusal]())}}
			}
			response.Content = map[string]Media{echo.MIMEApplicationJSON: {Schema: schema, Example: Example(answer.Example)}}
		}
		if e.RunIdempotent != nil {
			response.addHeader(web.HeaderReplayed)
		}
		d.Responses[strconv.Itoa(answer.Status)] = response
	}
	return d
}

// refusalResponses returns a response for each status that the refusals have.
// One that says no more than the dictionary does is shared between operations.
func (api *API) refusalResponses(refusals Refusals) map[string]*Response {
	byStatus := map[int][]contracts.ErrorEntry{}
	for _, entry := range contracts.Errors {
		if _, ok := refusals[envelope.Code(entry.Code)]; ok {
			byStatus[entry.Status] = append(byStatus[entry.Status], entry)
		}
	}
	responses := map[string]*Response{}
	for status, entries := range byStatus {
		var codes, lines []string
		shared := true
		for _, entry := range entries {
			text := refusals[envelope.Code(entry.Code)]
			shared = shared && text == ""
			codes, lines = append(codes, entry.Code), append(lines, entry.Code+": "+cmp.Or(text, entry.Meaning+" "+entry.Remedy))
		}
		response := &Response{Description: strings.Join(lines, "\n\n"), Content: JSON(api, exampleRefusal(entries[0]))}
		response.addHeader("X-Request-Id")
		if asksToWait(entries[0]) {
			response.addHeader("Retry-After")
		}
		if shared {
			response = api.Share(strings.Join(codes, "-"), *response)
		}
		responses[strconv.Itoa(status)] = response
	}
	return responses
}

func asksToWait(entry contracts.ErrorEntry) bool { return entry.NextAction == "retry_after" }

func exampleRefusal(entry contracts.ErrorEntry) apitypes.Error {
	refusal := envelope.Error{Code: envelope.Code(entry.Code), Message: entry.Meaning}
	if asksToWait(entry) {
		refusal.RetryAfter = time.Minute
	} else if entry.NextAction != "" {
		refusal.ActionURL = "https://example.com/" + entry.NextAction
	}
	return ExampleError(&refusal)
}

// ExampleError returns a refusal as an example shows it.
func ExampleError(refusal *envelope.Error) apitypes.Error {
	return refusal.Body("https://example.com", "req_9k2m4p6r8t0v2a1b3c5d")
}

// DocumentResponse describes an answer that is an OpenAPI document.
func DocumentResponse(description string) *Response {
	return &Response{Description: description, Content: map[string]Media{
		echo.MIMEApplicationJSON: {Schema: &jsonschema.Schema{Type: "object"}, Example: []byte(`{"openapi":"3.1.0"}`)},
	}}
}

// AddBasics serves the two routes that every listener has, under a tag: /healthz,
// and /openapi.json with the document as it is at its first request.
func (api *API) AddBasics(tag string) {
	type liveness struct {
		Status string `json:"status"`
	}
	malformed := Refusals{envelope.InvalidParams: ""}
	api.Handle(http.MethodGet, "/healthz", Description{
		Name: "getLiveness", Tags: []string{tag}, Summary: "Check that the process is up", Refusals: malformed,
		Responses: map[string]*Response{"200": {Description: "It is.", Content: JSON(api, liveness{"ok"})}},
	}, web.Healthy)

	document := sync.OnceValue(api.Document)
	api.Handle(http.MethodGet, "/openapi.json", Description{
		Name: "getOpenAPI", Tags: []string{tag}, Summary: "Read this document", Refusals: malformed,
		Responses: map[string]*Response{"200": DocumentResponse("The document, with this deployment's URL.")},
	}, func(c echo.Context) error { return web.Blob(c, http.StatusOK, echo.MIMEApplicationJSON, document()) })
}
