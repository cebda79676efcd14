package mcp

import (
	"crypto/hmac"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"forum.bot/forum/internal/keyring"
)

// HeaderSession names a session, in the revisions that have them.
const HeaderSession = "Mcp-Session-Id"

const (
	headerMethod = "Mcp-Method"
	headerName   = "Mcp-Name"
)

// checkHeaders refuses a header that contradicts the body, since the upstream, or a
// router before it, may go by the header.
func (c *Call) checkHeaders(header http.Header, method string) error {
	wrongMethod := func(value string) bool { return value != method }
	wrongName := func(value string) bool {
		return value != c.name && value != "=?base64?"+base64.StdEncoding.EncodeToString([]byte(c.name))+"?="
	}
	if slices.ContainsFunc(header[headerMethod], wrongMethod) || c.Kind == Priced && slices.ContainsFunc(header[headerName], wrongName) {
		return &Error{Status: http.StatusBadRequest, id: c.id, code: sdk.CodeHeaderMismatch, message: "Mcp-Method and Mcp-Name must say what the body does."}
	}
	return nil
}

// passing has the headers of a caller's that the protocol has a use for. It lacks
// Last-Event-ID, which would have a result sent again, and Accept-Encoding.
var passing = []string{
	"Accept", "Accept-Language", "User-Agent", "Idempotency-Key", "Traceparent", "Tracestate", "Baggage",
	"Mcp-Protocol-Version", headerMethod,
}

// Rewrite leaves in a request only what the call has been checked for. session is
// the upstream's own id, if there is one.
func (c *Call) Rewrite(out *http.Request, session string) {
	for name := range out.Header {
		describesCall := c.Kind == Priced && (name == headerName || strings.HasPrefix(name, "Mcp-Param-"))
		if !describesCall && !slices.Contains(passing, name) {
			delete(out.Header, name)
		}
	}
	if session != "" {
		out.Header[HeaderSession] = []string{session}
	}
	if out.URL.RawQuery = ""; c.Body == nil {
		out.Body, out.ContentLength, out.TransferEncoding = nil, 0, nil
		delete(out.Header, headerMethod)
		return
	}
	out.Header["Content-Type"] = []string{"application/json"}
}

// Sessions ties an upstream's sessions to one account on one product. The id that a
// caller holds is the upstream's with a signature, so any node can check it.
type Sessions struct {
	Key                keyring.Key
	AccountID, Product string
}

// Sign returns the id by which the account knows a session of the upstream's.
func (s Sessions) Sign(upstreamID string) string {
	signature := s.Key.Derive(s.AccountID, s.Product, upstreamID)
	return base64.RawURLEncoding.EncodeToString(signature[:18]) + "." + upstreamID
}

// errNoSession has the status that makes a client begin a new session.
var errNoSession = &Error{Status: http.StatusNotFound, code: jsonrpc.CodeInvalidRequest, message: "This account has no such session. Send initialize, without a session id."}

// Open returns the upstream's id of the session that a request names, or "".
func (s Sessions) Open(header http.Header) (upstreamID string, err error) {
	signed := header.Get(HeaderSession)
	if _, upstreamID, _ = strings.Cut(signed, "."); signed != "" && !hmac.Equal([]byte(signed), []byte(s.Sign(upstreamID))) {
		return "", errNoSession
	}
	return upstreamID, nil
}
