package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/platformtest"
)

func TestErrorsArePagesUnlessJSONIsWanted(t *testing.T) {
	s := start(t, platformtest.Options{NoWorker: true})
	program := s.guest.with("Accept", "application/json")
	for path, code := range map[string]envelope.Code{
		"/nope": envelope.NotFound, "/pay/broken": envelope.NotFound, "/paid/intent_none": envelope.NotFound,
		"/paid/%00": envelope.InvalidParams, "/logout": envelope.InvalidParams, "/login/confirm?token=spent": envelope.InvalidKey,
	} {
		shown := s.guest.get(path)
		assert.Contains(t, shown.Want(envelope.Status(code)).Header.Get("Content-Type"), "text/html", path)
		assert.Contains(t, shown.text("title"), "Error: ", path)
		program.get(path).WantError(code)
	}
	program.get("/console").WantError(envelope.InvalidKey)
	program.post("/login", nil).WantError(envelope.InvalidParams)
	s.guest.get("/tos/first.json").WantError(envelope.NotFound)
}

func TestDatabaseFaultIsAPageWithAReference(t *testing.T) {
	s := start(t, platformtest.Options{NoWorker: true, NoAudit: true})
	s.Pool.Close()
	shown := s.guest.get("/")
	assert.Contains(t, shown.text("main"), shown.Want(http.StatusInternalServerError).Header.Get("X-Request-Id"))
	assert.NotContains(t, shown.text("main"), "pool")

	form := s.guest.open("/login").press("Mail me", "email", s.agent.Email)
	assert.Contains(t, form.refusal(http.StatusInternalServerError), "The fault is ours")
	assert.Equal(t, s.agent.Email, form.value("email"))
}
