package mcphttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/labstack/echo/v4"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"forum.bot/forum/internal/web"
)

// Tool describes a tool to clients.
type Tool struct {
	Name, Title, Description string
	// ReadOnly tools change nothing and cost nothing.
	ReadOnly bool
	// Destructive tools may do more than add.
	Destructive bool
	// OpenWorld tools return what others than the operator wrote.
	OpenWorld bool
	// Input and Output, if set, are used in place of the schemas drawn from the types.
	Input, Output *jsonschema.Schema
}

// Add offers run as a tool, with schemas drawn from its two struct types. The
// middleware bounds it as it would a route.
//
// It does not use the SDK's typed tools, whose refusals of bad arguments are not
// in the listener's shape and quote the values, which can be secrets.
func Add[In, Out any](s *Server, tool Tool, run func(echo.Context, In) (Out, error), middleware ...echo.MiddlewareFunc) {
	for _, m := range slices.Backward(middleware) {
		run = wrap(m, run)
	}
	s.tools.AddTool(&mcp.Tool{
		Name: tool.Name, Title: tool.Title, Description: tool.Description,
		InputSchema: cmp.Or(tool.Input, schemaOf[In]()), OutputSchema: cmp.Or(tool.Output, schemaOf[Out]()),
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.ReadOnly, DestructiveHint: &tool.Destructive, OpenWorldHint: &tool.OpenWorld,
		},
	}, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		current, _ := ctx.Value(exchangeKey{}).(*exchange)
		current.takenIn()
		output, err := call(current.Context, request.Params.Arguments, run)
		if err == nil {
			return &mcp.CallToolResult{Content: text(output), StructuredContent: output}, nil
		}
		refusal := s.render(current.Context, err)
		// A call that ends because its caller has left is no fault of ours.
		if refusal.Status >= http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
			current.fault = fmt.Errorf("tool %s: %w", tool.Name, err)
		}
		// Clients hold structured content against the output schema, even in an error.
		return &mcp.CallToolResult{Content: text(refusal.Body), IsError: true}, nil
	})
}

func wrap[In, Out any](middleware echo.MiddlewareFunc, run func(echo.Context, In) (Out, error)) func(echo.Context, In) (Out, error) {
	return func(c echo.Context, in In) (out Out, err error) {
		err = middleware(func(c echo.Context) error {
			out, err = run(c, in)
			return err
		})(c)
		return out, err
	}
}

func call[In, Out any](c echo.Context, arguments []byte, run func(echo.Context, In) (Out, error)) (_ jsontext.Value, err error) {
	// The SDK runs a tool in a goroutine of its own, beyond the router's recovery.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	var in In
	if len(arguments) > 0 && string(arguments) != "null" {
		if in, err = web.Decode[In](arguments, web.Strict); err != nil {
			return nil, err
		}
	}
	out, err := run(c, in)
	if err != nil {
		return nil, err
	}
	return json.Marshal(&out)
}

func text(data []byte) []mcp.Content {
	return []mcp.Content{&mcp.TextContent{Text: string(bytes.TrimSpace(data))}}
}
