package gate_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/catalogue"
)

// metric returns the sum of a product's series of a counter, or the count of a histogram.
func metric(t *testing.T, name, product string) (sum float64) {
	families, err := prometheus.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if family.GetName() == name && label.GetValue() == product {
					sum += series.GetCounter().GetValue() + float64(series.GetHistogram().GetSampleCount())
				}
			}
		}
	}
	return sum
}

func TestEveryNodesCallsAreInTheStatistics(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("slow") {
			time.Sleep(110 * time.Millisecond)
		}
		w.Header()["Forum-Units"] = r.URL.Query()["units"]
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}, 0)
	records := map[string]string{"tallied": countedRecord(`"unit": "row"`), "tallied-meter": records["own"]}
	nodes := []*shop{s.anotherGate(records), s.anotherGate(records)}
	before := map[string]float64{"forum_calls_total": 0, "forum_credits_charged_total": 0, "forum_upstream_duration_seconds": 0}
	for name := range before {
		before[name] = metric(t, name, "tallied")
	}
	for _, node := range nodes {
		c := node.customer(10_000)
		for _, path := range []string{"200?units=7&slow", "200", "404", "500", "401"} {
			c.Get("/v1/tallied/" + path)
		}
		node.customer(0).Get("/v1/tallied/200").Want(http.StatusPaymentRequired)
		product := node.product("tallied-meter", false)
		for _, rest := range []string{`, "event_id": "a"`, `, "event_id": "a"`, `, "units": 0`, `, "units": 1000000`} {
			product.Post("/service/v1/meter", chargeOf(c.secret, rest)).Want(http.StatusOK)
		}
	}

	var all map[string]catalogue.Statistics
	s.eventually(func() bool {
		var err error
		all, err = catalogue.ReadStatistics(t.Context(), s.pool, s.clock.Now(), s.clock.Now().Add(time.Second))
		return assert.NoError(t, err) && all["tallied"].Calls == 10 && all["tallied-meter"].Calls >= 2
	})
	assert.Equal(t, catalogue.Statistics{Calls: 2}, all["tallied-meter"], "a repeat, a check and a refusal are no calls")
	got := all["tallied"]
	assert.Equal(t, []int64{2, 4, 10}, []int64{got.ClientErrors, got.UpstreamErrors, got.Latency.Count()})
	assert.Greater(t, got.Latency.Quantile(0.9), 100*time.Millisecond)
	concerns := got.Attention()
	require.Len(t, concerns, 2)
	for i, kind := range []catalogue.ConcernKind{catalogue.RefusedToken, catalogue.MissingCounts} {
		assert.Equal(t, kind, concerns[i].Kind)
		assert.EqualValues(t, 2, concerns[i].Count)
		assert.WithinDuration(t, s.clock.Now(), concerns[i].LastAt, time.Minute)
	}
	for name, want := range map[string]float64{"forum_calls_total": 10, "forum_credits_charged_total": 2 * (7 + 1), "forum_upstream_duration_seconds": 10} {
		assert.InDelta(t, want, metric(t, name, "tallied")-before[name], 0, name)
	}

	later := s.clock.Now().AddDate(0, 0, catalogue.StatisticsDays+1)
	require.NoError(t, catalogue.PruneStatistics(t.Context(), s.pool, later))
	all, err := catalogue.ReadStatistics(t.Context(), s.pool, time.Time{}, later)
	require.NoError(t, err)
	assert.Empty(t, all)
}
