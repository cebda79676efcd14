package operation

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/mcphttp"
	"forum.bot/forum/internal/web"
)

// Tool offers an operation over MCP. Its arguments are the fields of the body,
// the parameters, and api_key if the operation needs a credential.
type Tool[In any] struct {
	// Name and Title are required. The description is written for a model, and by
	// default is the operation's.
	Name, Title, Description string
	// Arguments, if set, stand in for the fields of the body.
	Arguments *Arguments[In]
}

// Arguments is a tool's own way to give what the route takes as a body.
type Arguments[In any] struct {
	shape  reflect.Type
	decode func(object []byte) (In, error)
}

// ArgumentsOf returns the arguments that are the fields of T.
func ArgumentsOf[T, In any](convert func(T) In) *Arguments[In] {
	return &Arguments[In]{shape: reflect.TypeFor[T](), decode: func(object []byte) (in In, err error) {
		arguments, err := web.Decode[T](object, web.Strict)
		if err != nil {
			return in, err
		}
		return convert(arguments), nil
	}}
}

// KeyArgument serves an agent that has just signed up, and cannot change the
// headers of its own connection. A tool that is no operation embeds it.
type KeyArgument struct {
	APIKey string `json:"api_key,omitzero" jsonschema:"The account's key. It can be left out when the connection sends it as the bearer."`
}

const keyArgumentName = "api_key"

// Credential returns the argument, or else the request's bearer.
func (a KeyArgument) Credential(c echo.Context) string {
	return cmp.Or(strings.TrimSpace(a.APIKey), web.Bearer(c.Request().Header))
}

// toolArguments are a call's arguments by name. Each is taken out as it is read.
type toolArguments = map[string]jsontext.Value

func (e *endpoint[Caller, In, Out]) addTool() {
	body := e.Tool.Arguments
	switch {
	case body != nil:
	case e.Body != nil:
		body = ArgumentsOf(func(in In) In { return in })
	default:
		body = ArgumentsOf(func(None) (in In) { return in })
	}
	mcphttp.Add(e.api.config.Tools, mcphttp.Tool{
		Name: e.Tool.Name, Title: e.Tool.Title, Description: cmp.Or(e.Tool.Description, e.Description),
		ReadOnly: e.Method == echo.GET, Destructive: e.Method == echo.DELETE,
		Input: e.inputSchema(body.shape), Output: inlineSchema(reflect.TypeFor[Out]()),
	}, func(c echo.Context, arguments toolArguments) (out Out, err error) {
		in, key, err := e.readArguments(arguments, body)
		if err != nil {
			return out, err
		}
		caller, err := e.Access.Authenticate(c, key.Credential(c))
		if err != nil {
			return out, err
		}
		out, _, err = e.run(c.Request().Context(), caller, &in)
		return out, err
	}, e.Middleware...)
}

func (e *endpoint[Caller, In, Out]) inputSchema(body reflect.Type) *jsonschema.Schema {
	schema := inlineSchema(body)
	schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	add := func(name string, property *jsonschema.Schema) {
		schema.Properties[name], schema.PropertyOrder = property, append(schema.PropertyOrder, name)
	}
	for _, param := range e.Params {
		property := param.Schema.CloneSchemas()
		property.Description = param.Description
		add(param.argumentName(), property)
		if param.Required {
			schema.Required = append(schema.Required, param.argumentName())
		}
	}
	if len(e.Access.Credentials) > 0 {
		add(keyArgumentName, inlineSchema(reflect.TypeFor[KeyArgument]()).Properties[keyArgumentName])
	}
	return schema
}

func (e *endpoint[Caller, In, Out]) readArguments(arguments toolArguments, body *Arguments[In]) (in In, key KeyArgument, err error) {
	if len(e.Access.Credentials) > 0 {
		if key.APIKey, err = take(arguments, keyArgumentName, false); err != nil {
			return in, key, err
		}
	}
	values := make([]string, len(e.Params))
	for i, param := range e.Params {
		if values[i], err = take(arguments, param.argumentName(), param.number != nil); err != nil {
			return in, key, err
		}
		if values[i] == "" && param.In == InPath {
			return in, key, envelope.Invalid("%s is required.", param.Name)
		}
	}
	rest, err := json.Marshal(arguments)
	if err == nil {
		in, err = body.decode(rest)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		err = e.Params[i].set(&in, values[i])
	}
	return in, key, err
}

// take removes an argument, and returns it as the text that a URL would have had.
func take(arguments toolArguments, name string, isNumber bool) (text string, err error) {
	value := arguments[name]
	delete(arguments, name)
	switch {
	case value == nil || value.Kind() == 'n':
		return "", nil
	case isNumber && value.Kind() != '"':
		return value.String(), nil
	case json.Unmarshal(value, &text) != nil || !web.Storable(text):
		return "", envelope.Invalid("%s must be a string, without NUL.", name)
	}
	return text, nil
}

func (p *Param[In]) argumentName() string {
	return strings.ToLower(strings.ReplaceAll(p.Name, "-", "_"))
}
