package platform

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/billing"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

const paymentsPerHour = 20

// ErrAlreadyVerified means that there was no need to open a verification.
var ErrAlreadyVerified = errors.New("the account is verified already")

// Payment is an intent as its account sees it, with nothing of the provider's
// but the address of its page. What it shows as paid is in the ledger.
type Payment struct {
	IntentID    string        `json:"intent_id"`
	Type        billing.Kind  `json:"type"`
	State       billing.State `json:"state"`
	HostedURL   string        `json:"hosted_url,omitempty"`
	AmountMinor int64         `json:"amount_minor,omitzero"`
	Currency    string        `json:"currency,omitempty"`
	// Credits is what the whole amount buys, at the rate when it was opened.
	Credits int64 `json:"credits,omitzero"`
	// ReversedMinor is what refunds and disputes have taken back.
	ReversedMinor int64      `json:"reversed_minor,omitzero"`
	CreatedAt     time.Time  `json:"created_at"`
	PaidAt        *time.Time `json:"paid_at,omitzero"`
}

func paymentOf(intent billing.Intent) Payment {
	p := Payment{
		IntentID: intent.ID, Type: intent.Kind, State: intent.State, HostedURL: intent.HostedURL,
		CreatedAt: intent.CreatedAt, PaidAt: intent.PaidAt,
	}
	if intent.Kind == billing.Topup {
		p.AmountMinor, p.Currency, p.Credits = intent.AmountMinor, intent.Currency, intent.AmountMinor*intent.CreditsPerMinor
	}
	if intent.State == billing.Succeeded {
		p.ReversedMinor = p.AmountMinor - intent.NetPaidMinor
	}
	return p
}

// TopUp opens a payment for credits and returns it with its hosted page.
func (c *Core) TopUp(ctx context.Context, caller Caller, amountMinor int64, currency, marker string) (_ Payment, replayed bool, err error) {
	order := billing.Order{Kind: billing.Topup, AmountMinor: amountMinor, Currency: currency, CreditsPerMinor: c.Contracts.Money.CreditsPerMinor}
	return c.openPayment(ctx, caller, order, marker, strconv.FormatInt(amountMinor, 10), currency)
}

// Verify opens a page on which the owner attaches a card and pays nothing, or
// returns [ErrAlreadyVerified]. A retry must repeat the body, whatever it was.
func (c *Core) Verify(ctx context.Context, caller Caller, body, marker string) (_ Payment, replayed bool, err error) {
	if _, err := requiredMarker.parse(marker); err != nil {
		return Payment{}, false, err
	}
	profile, err := c.Profile(ctx, caller)
	if err != nil {
		return Payment{}, false, err
	}
	if profile.Tier == apitypes.Verified {
		return Payment{}, false, ErrAlreadyVerified
	}
	return c.openPayment(ctx, caller, billing.Order{Kind: billing.Verification, Currency: c.Contracts.Money.Currency}, marker, body)
}

// openPayment binds the marker to a new intent, and only then has the Bridge
// call the provider. So a retry, whatever failed, resumes the same intent.
func (c *Core) openPayment(ctx context.Context, caller Caller, order billing.Order, marker string, request ...string) (Payment, bool, error) {
	marker, err := requiredMarker.parse(marker)
	if err != nil {
		return Payment{}, false, err
	}
	order.AccountID, order.ReturnURL = caller.AccountID, c.Links.Site+"/paid"
	// The marker outlives its page, or a late retry would open a second beside it.
	a := attempt{accountID: caller.AccountID, operation: string(order.Kind), marker: marker, request: request, retention: billing.PayableFor}
	intentID, replayed, err := once(ctx, c, a, func(tx *postgres.Tx) (string, error) { return c.createIntent(ctx, tx, caller, order) })
	if err != nil {
		return Payment{}, false, err
	}
	intent, fresh, err := c.bridge.Publish(ctx, intentID)
	if err != nil {
		return Payment{}, false, err
	}
	return paymentOf(intent), replayed && !fresh, c.settle(ctx, caller.RequestID, intent)
}

func (c *Core) createIntent(ctx context.Context, tx *postgres.Tx, caller Caller, order billing.Order) (string, error) {
	if order.Kind == billing.Topup {
		if err := c.checkAmount(order.AmountMinor, order.Currency); err != nil {
			return "", err
		}
	}
	standing, err := c.lock(ctx, tx, caller)
	if err != nil {
		return "", err
	}
	if standing.Blocked {
		return "", entitlement.BlockedError(c.Links.Support)
	}
	if err := c.count(ctx, tx, 1, limit{"payments opened an hour for one account", caller.AccountID, paymentsPerHour, time.Hour}); err != nil {
		return "", err
	}
	now := c.now()
	intentID := billing.Create(tx, order, now)
	record(tx, caller, now, PaymentOpened, intentID)
	return intentID, nil
}

func (c *Core) checkAmount(amountMinor int64, currency string) error {
	money := c.Contracts.Money
	switch {
	case currency != money.Currency && strings.EqualFold(strings.TrimSpace(currency), money.Currency):
		return envelope.Invalid("currency must be three capital letters. Send %q.", money.Currency)
	case currency != money.Currency:
		return envelope.Invalid("currency must be %q, the only one accepted.", money.Currency)
	case amountMinor < money.MinTopupMinor:
		refusal := envelope.Invalid("The least top-up is %s. Send an amount_minor of %d or more.", contracts.FormatAmount(money.MinTopupMinor, currency), money.MinTopupMinor)
		refusal.NextAction = envelope.TopUp
		return refusal
	case amountMinor > money.MaxTopupMinor:
		return envelope.Invalid("The largest top-up is %s. Send an amount_minor of %d or less.", contracts.FormatAmount(money.MaxTopupMinor, currency), money.MaxTopupMinor)
	}
	return nil
}

// Payments returns up to limit of the account's payments, newest first, from
// after the one named by before. more says whether older ones follow.
func (c *Core) Payments(ctx context.Context, caller Caller, before string, limit int) (_ []Payment, more bool, err error) {
	intents, err := billing.List(ctx, c.pool, caller.AccountID, before, limit+1)
	if err != nil {
		return nil, false, err
	}
	payments := make([]Payment, min(len(intents), limit))
	for i := range payments {
		payments[i] = paymentOf(intents[i])
	}
	return payments, len(intents) > limit, c.settle(ctx, caller.RequestID, intents...)
}

var errNoPayment = envelope.New(envelope.NotFound, "There is no such payment. Use an intent_id from the account's list of payments.")

// Payment returns one of the account's payments. If it has succeeded, its
// credits have landed.
func (c *Core) Payment(ctx context.Context, caller Caller, intentID string) (Payment, error) {
	intent, err := c.settledIntent(ctx, intentID, caller.RequestID)
	if err == nil && intent.AccountID != caller.AccountID {
		return Payment{}, errNoPayment
	}
	return paymentOf(intent), err
}

func (c *Core) settledIntent(ctx context.Context, intentID, requestID string) (billing.Intent, error) {
	intent, err := billing.Get(ctx, c.pool, intentID)
	if errors.Is(err, billing.ErrNoIntent) {
		return intent, errNoPayment
	}
	if err != nil {
		return intent, err
	}
	return intent, c.settle(ctx, requestID, intent)
}
