package llm

import (
	"net/http"
	"strconv"
	"strings"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
)

// ErrorBody is one of the gate's errors as the official SDKs can read it: the
// envelope, and the same again as its error member.
type ErrorBody struct {
	apitypes.Error
	Member apitypes.Error `json:"error"`
}

// Error returns the body of an error, and adds the headers that the SDKs obey.
// They show a person only the message, so that gets the link.
func Error(body apitypes.Error, header http.Header) ErrorBody {
	if body.ActionURL != "" {
		// With nothing after it, a terminal makes a link of exactly the address.
		body.Message = strings.Replace(body.Message, "at action_url", "at the link below", 1) + "\n" + body.ActionURL
	}
	status := envelope.Status(body.Code)
	header["X-Should-Retry"] = []string{strconv.FormatBool(status == http.StatusTooManyRequests || status >= http.StatusInternalServerError)}
	header["Request-Id"] = []string{body.RequestID}
	return ErrorBody{body, body}
}
