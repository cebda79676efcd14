package gate_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/envelope"
)

func (s *shop) awaitHealth(want ...catalogue.HealthReport) {
	s.t.Helper()
	var slugs []string
	for _, report := range want {
		slugs = append(slugs, report.Slug)
	}
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		reports, err := catalogue.ReadHealth(s.t.Context(), s.pool, slugs, s.clock.Now())
		require.NoError(c, err)
		assert.Equal(c, want, reports)
	}, patience, patience/1000)
}

func TestHealthComesFromProbesAndReports(t *testing.T) {
	s := newShop(t, nil, 0)
	own := s.product("own", false)
	own.Post("/service/v1/reports", `{"status":"fine"}`).WantError(envelope.InvalidParams)
	own.Post("/service/v1/reports", `{"status":"outage","note":"\u0000"}`).WantError(envelope.InvalidParams)
	own.Post("/service/v1/reports", `{"status":"degraded","note":"slow"}`).Want(http.StatusNoContent)
	s.awaitHealth(
		catalogue.HealthReport{Slug: "own", Status: catalogue.Degraded, Note: "slow"},
		catalogue.HealthReport{Slug: "weather", Status: catalogue.Operational},
		catalogue.HealthReport{Slug: "dead", Status: catalogue.Outage, Note: "The product fails its health check."},
		catalogue.HealthReport{Slug: "vip", Status: catalogue.Operational},
		catalogue.HealthReport{Slug: "dear", Status: catalogue.Degraded, Detail: "stale_report"},
	)
}

func TestWithNoHealthPathCallsSpeakUnlessTheProductDoes(t *testing.T) {
	s := newShop(t, obey, 0)
	c := s.customer(100)
	s.awaitHealth(catalogue.HealthReport{Slug: "tokens", Status: catalogue.Operational})
	s.product("shared", false).Post("/service/v1/reports", `{"status":"outage"}`).Want(http.StatusNoContent)
	c.Get("/v1/shared/x").Want(http.StatusOK)
	c.Get("/v1/tokens/x?status=401").WantError(envelope.UpstreamError)

	s.clock.Advance(20 * time.Second)
	s.awaitHealth(catalogue.HealthReport{Slug: "tokens", Status: catalogue.Degraded, Note: "The product's last calls have failed."})
	s.eventually(func() bool { return c.Get("/v1/tokens/x").Status == http.StatusOK })
	s.awaitHealth(catalogue.HealthReport{Slug: "tokens", Status: catalogue.Operational}, catalogue.HealthReport{Slug: "shared", Status: catalogue.Outage})
}
