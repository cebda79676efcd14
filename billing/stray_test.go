package billing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/billing/sandbox"
)

func (r *rig) strays() []Stray {
	r.t.Helper()
	strays, err := Strays(r.t.Context(), r.pool)
	require.NoError(r.t, err)
	return strays
}

func TestAPaymentThatDiffersFromItsOrderBuysNothing(t *testing.T) {
	t.Parallel()
	for reason, change := range map[string]string{
		"999 minor units of USD, and 1000 of USD":  `amount_minor = 999`,
		"1000 minor units of EUR, and 1000 of USD": `currency = 'EUR'`,
		"different modes":                          `livemode = true`,
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			intent := r.open(topupOrder)
			r.exec(`UPDATE billing.intents SET ` + change)
			r.do(intent, sandbox.Pay, 0)
			r.do(intent, sandbox.Refund, 1)

			assert.Equal(t, Failed, r.get(intent).State)
			assert.Zero(t, r.get(intent).Revision)
			strays := r.strays()
			require.Len(t, strays, 1)
			assert.Equal(t, intent.ID, strays[0].IntentID)
			assert.Contains(t, strays[0].Reason, reason)
		})
	}
}

func TestAPaymentThatABackupForgotIsReported(t *testing.T) {
	t.Parallel()
	for _, delivery := range []sandbox.Delivery{sandbox.Repeat, sandbox.Drop} {
		t.Run(string(delivery), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.sandbox.SetDelivery(delivery)
			topup, verification := r.open(topupOrder), r.open(verificationOrder)
			r.exec(`DELETE FROM billing.intents`)
			r.do(topup, sandbox.Pay, 0)
			r.do(verification, sandbox.Pay, 0)
			r.after(0)

			strays := r.strays()
			require.Len(t, strays, 1)
			assert.Equal(t, testAccount, strays[0].AccountID)
			assert.Equal(t, topup.ID, strays[0].IntentID)

			r.exec(`UPDATE billing.strays SET resolved_at = now()`)
			r.after(sweepEvery)
			assert.Empty(t, r.strays())
		})
	}
}
