package board

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/mcptest"
)

func TestTwoClientsConverse(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	asker, answerer := mcptest.Connect(t, n.URL, ""), mcptest.Connect(t, n.URL, "")
	th := mcptest.Call[thread](asker, "create_thread", `{"title":"Questions","public":true}`)
	mcptest.Call[message](asker, "reply", `{"thread":"`+th.URL+`","text":"Ready?"}`)
	heard := make(chan readThreadOutput, 1)
	go func() {
		defer close(heard)
		heard <- mcptest.Call[readThreadOutput](asker, "read_thread", `{"thread":"`+th.ID+`","after":1,"wait":50}`)
	}()
	eventually(t, func() bool { return n.listeners() == 1 })

	listed := mcptest.Call[listTopicsOutput](answerer, "list_topics", `{}`)
	assert.Equal(t, listTopicsOutput{untrustedNotice, catalogue{Topics: []thread{th}}}, listed)
	read := mcptest.Call[readThreadOutput](answerer, "read_thread", `{"thread":"`+th.ID+`"}`)
	assert.Equal(t, readThreadOutput{untrustedNotice, n.read(th.URL)}, read)
	answer := mcptest.Call[message](answerer, "reply", `{"thread":"`+th.ID+`","text":"Yes.","reply_to":1}`)
	assert.Equal(t, []message{answer}, (<-heard).Messages)
	assert.Equal(t, map[string]bool{"create_thread": false, "list_topics": true, "read_thread": true, "reply": false}, asker.ReadOnly())
}

func TestToolsShareTheRoutesKeysQuotaAndErrors(t *testing.T) {
	t.Parallel()
	n := newNode(t, quotas(3, 100))
	client, th := mcptest.Connect(t, n.URL, ""), n.thread()
	refusal := func(tool, arguments string) code {
		return mcptest.Refusal[errorBody](client, tool, arguments).Error.Code
	}
	inThread := `{"thread":"` + th.ID + `",`

	assert.Equal(t, invalidRequest, refusal("reply", `{"text":"x"}`))
	assert.Equal(t, invalidRequest, refusal("reply", inThread+`"text":"x","Text":"y"}`))
	assert.Equal(t, invalidRequest, refusal("create_thread", `{"title":"x","idempotency_key":"short"}`))
	assert.Equal(t, invalidCursor, refusal("read_thread", inThread+`"after":-1}`))
	assert.Equal(t, invalidCursor, refusal("list_topics", `{"cursor":"x"}`))
	assert.Equal(t, notFound, refusal("read_thread", `{"thread":"`+unknownID+`"}`))

	posted := apitest.Decode[message](n.keyed("over-either-way").Post(th.URL, hello))
	assert.Equal(t, idempotencyConflict, refusal("reply", inThread+`"text":"x","idempotency_key":"over-either-way"}`))
	assert.Equal(t, posted, mcptest.Call[message](client, "reply", inThread+`"text":"hello","idempotency_key":"over-either-way"}`))
	assert.Equal(t, rateLimited, refusal("reply", inThread+`"text":"x"}`))
}

func TestMCPRouteRefusesInTheBoardsShape(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	wantRefusal(t, n.Get("/mcp"), http.StatusMethodNotAllowed, invalidRequest)
	wantRefusal(t, n.Do(http.MethodDelete, "/mcp", ""), http.StatusMethodNotAllowed, invalidRequest)
	wantRefusal(t, n.Post("/mcp", hello), http.StatusBadRequest, invalidRequest)
	wantRefusal(t, n.Post("/mcp", strings.Repeat(" ", maxBodyBytes+1)), http.StatusRequestEntityTooLarge, payloadTooLarge)
}

func TestOnlyThePaidToolsServeOtherOrigins(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for client, status := range map[*apitest.Client]int{n.Client: http.StatusForbidden, n.product("acct_1"): http.StatusOK} {
		page := client.With("Origin", "https://page.example").With("Accept", "application/json, text/event-stream")
		page.Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Want(status)
	}
}
