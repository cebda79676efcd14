package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"forum.bot/forum/internal/jsonerr"
)

// MaxMessage is the largest message that an upstream may send. Each is held whole.
const MaxMessage = 32 << 20

// Outcome is what has become of a request.
type Outcome uint8

const (
	// Pending means that the server may yet respond.
	Pending Outcome = iota
	// Succeeded is the one outcome that costs.
	Succeeded
	// Failed is an error, or a tool's result that is marked as one.
	Failed
	// NeedsInput is a result that asks the caller to send the request again, with more.
	NeedsInput
	// Unanswered means that the answer ended without a response.
	Unanswered
)

// Hooks are how an [Answer] asks for memory and for payment.
type Hooks struct {
	// Hold is told how many bytes of one message have been read, and may refuse them.
	Hold func(size int) error
	// Settle is called once, when the outcome is known. The response is released only
	// after it, and only if it succeeds.
	Settle func() error
}

// Answer passes on an upstream's answer, in JSON or as events, a message at a time.
type Answer struct {
	call  *Call
	hooks Hooks
	body  io.Reader
	// events is nil for an answer in JSON.
	events *events
	// isRefusal is set for an HTTP error, whose body can be anything.
	isRefusal bool
	// held counts the bytes that have been read since the last message.
	held int

	outcome Outcome
	ready   []byte
	// err ends the answer once ready has been read.
	err error
}

// Answer returns a reader of the answer to a call that awaits messages. body stands
// in for the response's own.
func (c *Call) Answer(response *http.Response, body io.Reader, hooks Hooks) *Answer {
	a := &Answer{call: c, hooks: hooks, body: body, isRefusal: response.StatusCode >= http.StatusBadRequest}
	if strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		a.events = newEvents(metered{a})
	}
	return a
}

// metered reads an answer's body within the bounds on a message.
type metered struct{ *Answer }

func (m metered) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	if m.held += n; m.held > MaxMessage {
		return 0, fmt.Errorf("a message is longer than %d bytes", MaxMessage)
	}
	if refusal := m.hooks.Hold(m.held); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// Outcome returns what is known so far.
func (a *Answer) Outcome() Outcome { return a.outcome }

// Await reads until there is something to pass on. It returns the size of the whole
// answer if that is known by then, and otherwise -1. After an error, none of the
// answer is of use.
func (a *Answer) Await() (size int, err error) {
	for len(a.ready) == 0 && a.err == nil {
		err = a.advance()
	}
	if a.outcome == Pending {
		return -1, err
	}
	return len(a.ready), err
}

func (a *Answer) Read(p []byte) (int, error) {
	for len(a.ready) == 0 {
		switch {
		case a.err != nil:
			return 0, a.err
		case a.outcome != Pending:
			// Reading to the end lets the connection be used again.
			_, _ = io.CopyN(io.Discard, a.body, 4<<10)
			a.err = io.EOF
		default:
			_ = a.advance() // The caller is told in the stream.
		}
	}
	n := copy(p, a.ready)
	a.ready = a.ready[n:]
	return n, nil
}

// advance takes in one message. It returns an error if the answer has ended without
// a response.
func (a *Answer) advance() error {
	a.held = 0
	if a.events == nil {
		return a.takeWhole()
	}
	data, err := a.events.next()
	switch {
	case err != nil:
		return a.giveUp(err)
	case data == nil:
		a.ready = keepAlive
		return nil
	}
	// What cannot be read, or responds to something else, may be a result that is unpaid.
	switch message := objectIn(data); {
	case a.call.isAnsweredBy(message):
		a.conclude(message)
	case message.text("method") != "" && message.get("result") == nil:
		a.ready = event(data)
	}
	return nil
}

func (a *Answer) takeWhole() error {
	body, err := io.ReadAll(metered{a})
	switch message := objectIn(bytes.TrimPrefix(body, []byte(jsonerr.BOM))); {
	case err != nil:
		return a.giveUp(err)
	case a.call.isAnsweredBy(message):
		a.conclude(message)
	case a.isRefusal:
		a.release(Failed, body)
	default:
		return a.giveUp(errors.New("its body is not the JSON-RPC response to the request; check upstream.url"))
	}
	return nil
}

// isAnsweredBy also takes an error that has no id, as a server sends for a request
// that it could not read.
func (c *Call) isAnsweredBy(message object) bool {
	id, isError := message.get("id"), message.get("error") != nil
	if c.upstreamID == nil || message.get("method") != nil || id == nil {
		return c.upstreamID != nil && id == nil && isError && message.get("result") == nil
	}
	sameID := bytes.Equal(id, c.upstreamID) || bytes.Equal(quote(message.text("id")), c.upstreamID) && id.Kind() == '"'
	return sameID && (isError || message.get("result") != nil)
}

func (a *Answer) conclude(response object) {
	outcome, result := Succeeded, objectIn(response.get("result"))
	switch method := a.call.method; {
	case response.get("result") == nil, method == callTool && result.get("isError").Kind() == 't':
		outcome = Failed
	case result.text("resultType") == "input_required":
		outcome = NeedsInput
	case method == listTools:
		response = response.with("result", withPrices(result, a.call.pricing).encode())
	case method == initialize, method == discover:
		response = response.with("result", result.without("capabilities", "tasks").without("capabilities", "extensions", tasksExtension).encode())
	}
	a.release(outcome, response.with("id", a.call.id).encode())
}

// giveUp ends an answer that has no response. A client would wait for one until it
// timed out, so it gets an error instead. One that only listens connects again.
func (a *Answer) giveUp(cause error) error {
	a.err = io.EOF
	if a.call.Kind == Listen {
		a.outcome = Unanswered
		return nil
	}
	a.release(Unanswered, (&Error{id: a.call.id, code: jsonrpc.CodeInternalError, message: "The server's answer ended without a result."}).Body())
	return fmt.Errorf("the upstream's answer has no response: %w", cause)
}

func (a *Answer) release(outcome Outcome, response jsontext.Value) {
	a.outcome = outcome
	switch err := a.hooks.Settle(); {
	case err != nil:
		a.err = err
	case a.events != nil:
		a.ready = event(response)
	default:
		a.ready = response
	}
}
