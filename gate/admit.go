package gate

import (
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/ledger"
)

// authenticate returns the record of a key that may be used.
func (g *Gate) authenticate(secret string) (*entitlement.Record, error) {
	key, err := g.replica.Find(secret)
	if err != nil {
		return nil, failClosed(err)
	}
	return key, key.Refusal(g.Links.Support)
}

// admit checks the tier and then the rate. It may return a newer record.
func (g *Gate) admit(key *entitlement.Record, secret string, p *product) (*entitlement.Record, error) {
	if !key.Tier.Meets(p.MinTier) {
		// The owner may have verified a moment ago.
		var err error
		if key, err = g.replica.Confirm(secret); err != nil {
			return nil, failClosed(err)
		}
		if !key.Tier.Meets(p.MinTier) {
			return nil, &envelope.Error{
				Code: envelope.VerificationRequired, ActionURL: g.Links.Pay(key.AccountID),
				Message: p.Title + " serves verified accounts only. The account's owner can attach a card, at no charge, at action_url.",
			}
		}
	}
	return key, g.checkRate(key)
}

// creditWall explains a refusal by the ledger.
func (g *Gate) creditWall(accountID string, need int64, receipt ledger.Receipt) error {
	wall := envelope.New(envelope.InsufficientCredits,
		"Not enough credits: the balance is %d and this call needs %d. The account's owner can buy more at action_url.", receipt.Remaining, need)
	if receipt.Remaining >= need {
		wall.Message = "The credits that are left are held by calls in flight. Retry when those end, or have the account's owner buy more at action_url."
	}
	wall.ActionURL = g.Links.Pay(accountID)
	return wall
}

// hold sets a call's price aside, or returns the wall.
func (g *Gate) hold(accountID string, need, credits int64) (*ledger.Hold, ledger.Receipt, error) {
	hold, receipt, err := g.till.Hold(accountID, need, credits)
	if err == nil && receipt.Verdict == ledger.Refused {
		err = g.creditWall(accountID, need, receipt)
	}
	return hold, receipt, failClosed(err)
}
