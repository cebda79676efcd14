package platform

import (
	"context"
	"errors"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
)

// Payer is whoever holds an account's pay link, with the little that they may
// know of it. They can pay and attach a card, and do nothing else.
type Payer struct {
	AccountID   string
	MaskedEmail string
	Verified    bool
	MustVerify  bool

	core   *Core
	caller Caller
}

// Payer returns the holder of a pay link's token.
func (c *Core) Payer(ctx context.Context, payToken, requestID string) (Payer, error) {
	unknown := envelope.New(envelope.NotFound, "This pay link is incomplete, or its account has been closed. Check that you have the whole link.")
	accountID, ok := c.Links.Payer(payToken)
	if !ok {
		return Payer{}, unknown
	}
	caller := Caller{AccountID: accountID, RequestID: requestID, actor: actorPayLink}
	profile, err := c.Profile(ctx, caller)
	switch {
	case errors.Is(err, errNoAccount), profile.Closed:
		return Payer{}, unknown
	case err != nil:
		return Payer{}, err
	case profile.Blocked:
		return Payer{}, entitlement.BlockedError(c.Links.Support)
	}
	return Payer{AccountID: accountID, MaskedEmail: mask(profile.Email), Verified: profile.Tier == apitypes.Verified, MustVerify: profile.MustVerify, core: c, caller: caller}, nil
}

// TopUp is [Core.TopUp] in the deployment's currency.
func (p Payer) TopUp(ctx context.Context, amountMinor int64, marker string) (Payment, error) {
	payment, _, err := p.core.TopUp(ctx, p.caller, amountMinor, p.core.Contracts.Money.Currency, marker)
	return payment, err
}

// Verify is [Core.Verify].
func (p Payer) Verify(ctx context.Context, marker string) (Payment, error) {
	payment, _, err := p.core.Verify(ctx, p.caller, "", marker)
	return payment, err
}

// Returned answers an owner who has come back from a hosted page, with their
// payment and the pay link of its account. If the payment has succeeded, its
// credits have landed.
func (c *Core) Returned(ctx context.Context, intentID, requestID string) (_ Payment, payURL string, err error) {
	// The poll and the webhook are other ways to hear, so the page need not fail.
	if err := c.bridge.Prompt(ctx, intentID); err != nil {
		c.Log.WarnContext(ctx, "checking a payment failed", "request_id", requestID, "error", err)
	}
	intent, err := c.settledIntent(ctx, intentID, requestID)
	if err != nil {
		return Payment{}, "", err
	}
	return paymentOf(intent), c.Links.Pay(intent.AccountID), nil
}
