package billing

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v76"
)

func TestAForgottenEventCostsOnlyARead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent, body := r.paidUnheard()
	r.receive(r.Bridge, body)
	for _, step := range []struct {
		wait  time.Duration
		reads int
	}{{eventMemory - time.Second, 1}, {time.Minute, 2}} {
		r.clock.Advance(step.wait)
		require.NoError(t, r.pruneEvents(t.Context()))
		r.receive(r.Bridge, body)
		assert.Equal(t, step.reads, r.reads())
	}
	r.wantNet(intent, 1000, 1)
}

func TestTheDocsNameEveryEventAndTheAPIVersion(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/stripe.md")
	require.NoError(t, err)
	for _, name := range append([]string{expiryEvent, stripe.APIVersion}, moneyEvents...) {
		assert.Contains(t, string(page), "`"+name+"`")
	}
}
