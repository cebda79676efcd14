package billing

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/webhook"

	"forum.bot/forum/billing/sandbox"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/testdb"
)

// receive gives a node a signed webhook, which it must acknowledge.
func (r *rig) receive(b *Bridge, body []byte) (accountID string) {
	r.t.Helper()
	accountID, err := b.Webhook(r.t.Context(), body, r.sandbox.Sign(body))
	assert.NoError(r.t, err)
	return accountID
}

// paidUnheard pays a top-up, and returns the webhook that has not been sent.
func (r *rig) paidUnheard() (Intent, []byte) {
	r.t.Helper()
	r.sandbox.SetDelivery(sandbox.Hold)
	return r.paid(), r.sandbox.TakeHeld()[0]
}

func TestOneWebhookTwentyTimesAtOnceIsOneCredit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent, body := r.paidUnheard()
	together(20, func() { assert.Equal(t, testAccount, r.receive(r.Bridge, body)) })
	r.wantNet(intent, 1000, 1)
	assert.Equal(t, 1, r.reads())

	r.receive(r.Bridge, bytes.Replace(body, []byte("evt_"), []byte("evt_again"), 1))
	assert.Equal(t, 2, r.reads())
	r.wantNet(intent, 1000, 1)
}

func TestWebhooksMayComeInAnyOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, reversed := range []bool{false, true} {
		intent, completion := r.paidUnheard()
		r.do(intent, sandbox.Refund, 300)
		r.do(intent, sandbox.Refund, 200)
		bodies := append([][]byte{completion}, r.sandbox.TakeHeld()...)
		if reversed {
			slices.Reverse(bodies)
		}
		for _, body := range bodies {
			r.receive(r.Bridge, body)
		}
		r.wantNet(intent, 500, 1)
	}
}

func TestForgedStaleAndOversizeWebhooksChangeNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent, body := r.paidUnheard()
	sign := func(secret string, age time.Duration) string {
		return webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: secret, Timestamp: time.Now().Add(-age)}).Header
	}
	padded := func(size int) []byte {
		return append(bytes.Repeat([]byte(" "), size-len(body)), body...)
	}
	for name, forged := range map[string]struct {
		body      []byte
		signature string
	}{
		"unsigned":     {body, ""},
		"malformed":    {body, "t=x,v1"},
		"wrong secret": {body, sign("whsec_other", 0)},
		"empty secret": {body, sign("", 0)},
		"stale":        {body, sign(testSecret, 6*time.Minute)},
		"altered":      {padded(len(body) + 1), sign(testSecret, 0)},
		"oversize":     {padded(MaxWebhookBytes + 1), r.sandbox.Sign(padded(MaxWebhookBytes + 1))},
		"not JSON":     {[]byte("paid"), r.sandbox.Sign([]byte("paid"))},
	} {
		_, err := r.Webhook(t.Context(), forged.body, forged.signature)
		assert.True(t, envelope.Is(err, envelope.InvalidParams), "%s: %v", name, err)
	}
	assert.Equal(t, intent, r.get(intent))
	assert.Zero(t, r.reads())

	r.receive(r.Bridge, padded(MaxWebhookBytes))
	r.wantNet(intent, 1000, 1)
}

func TestForeignWebhooksAreAcknowledgedAndIgnored(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent := r.open(topupOrder)
	for _, body := range []string{
		`{}`, `null`,
		`{"id":"evt_1","type":"checkout.session.completed"}`,
		`{"id":"evt_1","type":"checkout.session.completed","data":{"object":null}}`,
		`{"id":"evt_1","type":"checkout.session.expired","data":{"object":{"id":"cs_other"}}}`,
		`{"id":"evt_1","type":"charge.refunded","data":{"object":{"id":"ch_1","payment_intent":null}}}`,
		`{"id":"evt_1","type":"charge.refunded","data":{"object":{"id":7}}}`,
		`{"id":"evt_1","type":"invoice.paid","data":{"object":{"id":"in_1"}}}`,
		fmt.Sprintf(`{"id":"evt_1","type":"checkout.session.completed","data":{"object":{"id":"cs_other","payment_status":"paid",
			"metadata":{"forum_deployment":"staging","forum_intent":%q}}}}`, intent.ID),
	} {
		assert.Empty(t, r.receive(r.Bridge, []byte(body)), body)
	}
	assert.Equal(t, intent, r.get(intent))
	assert.Empty(t, r.strays())
	assert.Zero(t, r.reads())
}

func TestAWebhookIsNotBelievedAboutMoney(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sandbox.SetDelivery(sandbox.Hold)
	intent := r.open(topupOrder)
	r.do(intent, sandbox.PayLater, 0)
	assert.Equal(t, testAccount, r.receive(r.Bridge, bytes.Replace(r.sandbox.TakeHeld()[0], []byte(`"unpaid"`), []byte(`"paid"`), 1)))
	assert.Equal(t, intent, r.get(intent))
}

func TestAWebhookMayHaveAnyAPIVersion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	intent, body := r.paidUnheard()
	require.Contains(t, string(body), stripe.APIVersion)
	r.receive(r.Bridge, bytes.Replace(body, []byte(stripe.APIVersion), []byte("2025-09-30.clover"), 1))
	r.wantNet(intent, 1000, 1)
}

func TestAWebhookThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	link := testdb.NewLink(t, testdb.URL(t))
	r := newRigOn(t, testdb.Open(t, link.URL))
	intent, body := r.paidUnheard()
	link.SetDown(true)
	require.ErrorContains(t, r.sandbox.Send(t.Context(), body), "500")

	link.SetDown(false)
	r.pool.Reset()
	require.NoError(t, r.sandbox.Send(t.Context(), body))
	r.wantNet(intent, 1000, 1)
}
