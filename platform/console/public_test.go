package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/testkit/platformtest"
)

func TestFrontPageShowsPricesAndLiveStatus(t *testing.T) {
	s := start(t, platformtest.Options{NoWorker: true, ContractsDir: contractsDir(t, "catalogue/words.json", `{
		"slug": "words", "title": "Words", "status": "active", "fulfillment": "proxy", "min_tier": "verified",
		"pricing": {"unit": "token", "credits": 2, "per": 1000, "max_units": 8000}, "upstream": {"url": "http://hidden.example"}}`)})
	front := s.guest.open("/")
	for _, want := range []string{"Words Degraded", "2 credits per 1,000 tokens", "At most 16 credits", "Needs a card", "$1.00 buys 1,000 credits", s.API.URL + "/v1/accounts"} {
		assert.Contains(t, front.text("main"), want)
	}
	assert.NotContains(t, string(front.Body), "hidden.example")

	require.NoError(t, catalogue.RecordHealth(t.Context(), s.Pool, catalogue.HealthReport{Slug: "words", Status: catalogue.Outage, Note: "<img src=x>"}, s.Clock.Now()))
	assert.Contains(t, s.guest.open("/").text("main"), "Words Outage Status: <img src=x>")
}

func TestDocumentsMatchTheAPI(t *testing.T) {
	s := start(t, platformtest.Options{NoWorker: true})
	assert.Equal(t, s.API.Get("/").Body, s.guest.open("/index.json").Body)
	assert.Equal(t, s.API.Get("/llms.txt").Body, s.guest.open("/llms.txt").Body)
	assert.Equal(t, s.API.Get("/tos").Body, s.guest.open("/tos/last.json").Body)

	terms, reference := s.guest.open("/terms"), s.guest.open("/errors")
	for _, section := range s.Core.Contracts.CurrentTerms().Sections {
		assert.Contains(t, terms.text("main"), section.Text)
	}
	for _, entry := range contracts.Errors {
		assert.Contains(t, reference.text("#"+entry.Code), entry.Remedy)
	}
	s.guest.get("/terms?version=unknown").Want(http.StatusNotFound)
	assert.Contains(t, s.guest.open("/support").text("main"), "write to the address")
}

func TestAssetsAreCachedOnlyUnderTheirOwnVersion(t *testing.T) {
	s := start(t, platformtest.Options{NoWorker: true})
	script := s.Site.Get(attribute(s.guest.open("/").first("script"), "src")).Want(http.StatusOK)
	assert.Contains(t, script.Header.Get("Cache-Control"), "immutable")
	assert.Equal(t, script.Body, s.guest.open("/assets/site.js?v=older").Body)
	s.guest.get("/assets/site.ts").Want(http.StatusNotFound)
}
