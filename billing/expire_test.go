package billing

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/billing/sandbox"
)

func TestAnExpiryWebhookCostsNoRead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent := r.open(topupOrder)
	r.do(intent, sandbox.Expire, 0)
	assert.Equal(t, Expired, r.get(intent).State)
	assert.Empty(t, r.get(intent).HostedURL)
	assert.Zero(t, r.reads())
}

func TestIntentsEndAfterADayAndALatePaymentStillCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sandbox.SetDelivery(sandbox.Drop)
	unpublished, abandoned, late := Intent{ID: r.create(topupOrder)}, r.open(topupOrder), r.open(topupOrder)
	r.clock.Advance(pageLifetime - time.Second)
	r.do(late, sandbox.Pay, 0)
	require.NoError(t, r.expire(t.Context()))
	assert.Equal(t, Created, r.get(unpublished).State)
	assert.Equal(t, Pending, r.get(abandoned).State)

	r.clock.Advance(2 * expiryGrace)
	require.NoError(t, r.expire(t.Context()))
	assert.Equal(t, Failed, r.get(unpublished).State)
	assert.Equal(t, Expired, r.get(abandoned).State)
	assert.Equal(t, Expired, r.get(late).State)

	r.after(0)
	r.wantNet(late, 1000, 1)
}
