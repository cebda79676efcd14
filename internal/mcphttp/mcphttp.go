// Package mcphttp serves MCP tools from one route of a listener, over stateless
// streamable HTTP.
//
// A request carries one message and is answered in JSON, so any node can serve
// it. A tool gets the request's [echo.Context], as a handler does, and with it
// the same peer, bearer and request id. Its arguments are decoded as strictly as
// a body, and its errors are worded by the listener's own renderer.
package mcphttp

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

// Options describes one listener's MCP server.
type Options struct {
	Name, Title string
	// Instructions tell a client's model what the tools are for.
	Instructions string
	// BaseURL is the listener's public URL.
	BaseURL      string
	MaxBodyBytes int64
	// Timeout is longer than the slowest tool takes.
	Timeout time.Duration
	// Render is the listener's [web.Options.Render].
	Render func(echo.Context, error) error
}

// Server is a set of tools.
type Server struct {
	options    Options
	publicHost string
	tools      *mcp.Server
	transport  http.Handler
	origins    http.CrossOriginProtection
}

// New returns a server with no tools yet.
func New(options Options) *Server {
	s := &Server{options: options}
	if public, err := url.Parse(options.BaseURL); err == nil {
		s.publicHost = strings.ToLower(public.Hostname())
	}
	s.tools = mcp.NewServer(&mcp.Implementation{Name: options.Name, Title: options.Title, Version: "1"}, &mcp.ServerOptions{
		Instructions: options.Instructions,
		// The tools never change, so clients have nothing to subscribe to.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	s.transport = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.tools }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		DisableLocalhostProtection: true, // It would refuse a proxy on this machine. See checkHost.
	})
	return s
}

// exchange is one HTTP request, as its tool sees it.
type exchange struct {
	echo.Context
	// fault is a tool's failure that belongs in the log.
	fault error
}

type exchangeKey struct{}

// Post answers one MCP message.
func (s *Server) Post(c echo.Context) error {
	body, err := s.readMessage(c)
	if err != nil {
		return err
	}
	web.AllowTime(c, s.options.Timeout)
	// The SDK must not give up on a tool that is still using c. The tool learns
	// of a hang-up from c's own request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request().Context()), s.options.Timeout)
	defer cancel()
	current := &exchange{Context: c}
	request := c.Request().WithContext(context.WithValue(ctx, exchangeKey{}, current))
	request.Body = io.NopCloser(bytes.NewReader(body))

	answer := web.Record(s.transport, request)
	contentType := answer.Header.Get(echo.HeaderContentType)
	if answer.Status >= http.StatusBadRequest && !strings.HasPrefix(contentType, echo.MIMEApplicationJSON) {
		return envelope.Invalid("This is not an MCP request: %.300s.", bytes.TrimSpace(answer.Body))
	}
	if len(answer.Body) == 0 {
		return c.NoContent(answer.Status)
	}
	if err := web.Blob(c, answer.Status, contentType, answer.Body); err != nil {
		return err
	}
	return current.fault
}

func (s *Server) readMessage(c echo.Context) ([]byte, error) {
	if err := s.checkHost(c.Request()); err != nil {
		return nil, err
	}
	body, err := web.ReadBody(c, s.options.MaxBodyBytes)
	if err != nil {
		return nil, err
	}
	// This also refuses a JSON-RPC batch, which would be many calls under one request's limits.
	_, err = web.Decode[struct{}](body)
	return body, err
}

// checkHost keeps web pages away from a listener on loopback, where a page could
// otherwise reach it under a name of its own. A proxy on the same machine passes
// on the public name, or uses the loopback address.
func (s *Server) checkHost(r *http.Request) error {
	if s.origins.Check(r) != nil {
		return envelope.Invalid("A page on another origin may not call this server.")
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	address, _ := netip.ParseAddr(host)
	// A call that the gate makes in this process has no Host.
	if local == nil || !local.IP.IsLoopback() || address.IsValid() || host == "" || host == "localhost" || host == s.publicHost {
		return nil
	}
	return envelope.Invalid("The Host header does not name this server. Use %s/mcp.", s.options.BaseURL)
}

// Get tells a client that there is no stream of events. MCP prescribes 405 for
// that, and clients report any other status as a failure.
func (s *Server) Get(c echo.Context) error {
	c.Response().Header().Set(echo.HeaderAllow, http.MethodPost)
	refusal := s.render(c, envelope.Invalid("This MCP server opens no event stream. POST each message."))
	return web.Blob(c, http.StatusMethodNotAllowed, echo.MIMEApplicationJSON, refusal.Body)
}

// render returns what a route would have answered for err.
func (s *Server) render(c echo.Context, err error) web.Recording {
	return web.Record(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = s.options.Render(c.Echo().NewContext(r, w), web.Shed(err)) // Writing to memory cannot fail.
	}), c.Request())
}
