package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/platform"
)

func TestIndexIsEnoughToSignUp(t *testing.T) {
	p := start(t)
	index := apitest.Decode[platform.Index](p.API.Get("/").Want(http.StatusOK))
	signup := index.ForAgents.Signup
	p.API.Once().Do(signup.Method, signup.URL, signup.Example).Want(http.StatusCreated)
	assert.Equal(t, "https://gate.example/v1/agentboard", index.Products[0].BaseURL)
	assert.NotContains(t, string(p.API.Get("/v1/products").Want(http.StatusOK).Body), "upstream")

	for _, url := range []string{index.ForAgents.TermsURL, "/tos?version=" + index.ForAgents.TermsVersion} {
		assert.Equal(t, index.ForAgents.TermsVersion, apitest.Decode[contracts.Terms](p.API.Get(url).Want(http.StatusOK)).Version)
	}
	p.API.Get("/tos?version=1999").WantError(envelope.NotFound)
	p.API.Get("/tos?version=%ff").WantError(envelope.InvalidParams)
}

func TestSilenceIsNotHealth(t *testing.T) {
	p := start(t)
	status := func() string { return string(p.API.Get("/v1/status").Want(http.StatusOK).Body) }
	stale := `{"products":[{"slug":"agentboard","status":"degraded","detail":"stale_report"}]}`
	assert.JSONEq(t, stale, status())

	require.NoError(t, catalogue.RecordHealth(t.Context(), p.Pool, catalogue.HealthReport{Slug: "agentboard", Status: catalogue.Operational, Note: "fine"}, p.Clock.Now()))
	p.Clock.Advance(time.Minute)
	assert.JSONEq(t, `{"products":[{"slug":"agentboard","status":"operational","note":"fine"}]}`, status())
	p.Clock.Advance(time.Second)
	assert.JSONEq(t, stale, status())
}
