package platform

import (
	"context"
	"errors"
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/billing"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

// Profile is all that is known of an account, for its owner and for support.
type Profile struct {
	AccountID    string        `json:"account_id"`
	Email        string        `json:"email,omitempty"`
	Tier         apitypes.Tier `json:"tier"`
	Blocked      bool          `json:"blocked"`
	MustVerify   bool          `json:"must_verify,omitzero"`
	TermsVersion string        `json:"tos_version"`
	CreatedAt    time.Time     `json:"created_at"`
	// Proven says that someone has logged in through the present address.
	Proven bool `json:"email_proven"`
	// Reviewed says that they have since reviewed the account's keys.
	Reviewed bool             `json:"keys_reviewed"`
	Closed   bool             `json:"closed"`
	Balance  apitypes.Balance `json:"balance"`
	// LowMark is the balance below which the owner is mailed; 0 is never.
	LowMark int64 `json:"-"`
}

// readProfiles returns the profiles of those of the accounts that exist.
func readProfiles(ctx context.Context, book *ledger.Ledger, db postgres.Querier, accountIDs ...string) (map[string]Profile, error) {
	balances, err := book.Balances(ctx, db, accountIDs...)
	if err != nil {
		return nil, err
	}
	// The tier is read second: it lands with the first credits, and must not seem to lag them.
	rows, err := db.Query(ctx, `
		SELECT a.*, e.* FROM unnest($1::text[]) AS id,
		LATERAL (
			SELECT account_id, coalesce(email, ''), tos_version, created_at, proven_at IS NOT NULL, reviewed_at IS NOT NULL, closed_at IS NOT NULL
			FROM platform.accounts WHERE account_id = id LIMIT 1
		) a,
		LATERAL (SELECT tier, blocked, must_verify FROM entitlement.standings WHERE account_id = id LIMIT 1) e`, accountIDs)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	profiles := make(map[string]Profile, len(accountIDs))
	var p Profile
	for rows.Next() {
		if err := rows.Scan(&p.AccountID, &p.Email, &p.TermsVersion, &p.CreatedAt, &p.Proven, &p.Reviewed, &p.Closed, (*string)(&p.Tier), &p.Blocked, &p.MustVerify); err != nil {
			return nil, err
		}
		p.Balance, p.LowMark = balances[p.AccountID].Balance, balances[p.AccountID].LowMark
		profiles[p.AccountID] = p
	}
	return profiles, rows.Err()
}

// account is a profile, and the payments that it does not show yet.
type account struct {
	Profile
	unbooked []billing.Intent
}

func (c *Core) readAccounts(ctx context.Context, accountIDs []string) (map[string]*account, error) {
	unbooked, err := billing.Unbooked(ctx, c.pool, accountIDs)
	if err != nil {
		return nil, err
	}
	profiles, err := readProfiles(ctx, c.ledger, c.pool, accountIDs...)
	if err != nil {
		return nil, err
	}
	accounts := make(map[string]*account, len(profiles))
	for accountID, profile := range profiles {
		accounts[accountID] = &account{Profile: profile}
	}
	for _, intent := range unbooked {
		if a := accounts[intent.AccountID]; a != nil {
			a.unbooked = append(a.unbooked, intent)
		}
	}
	return accounts, nil
}

var errNoAccount = errors.New("no such account")

// Profile returns the caller's account, having booked whatever the Bridge has
// recorded for it. It never waits on the payment provider.
func (c *Core) Profile(ctx context.Context, caller Caller) (Profile, error) {
	a, err := c.accounts.Do(caller.AccountID)
	if err == nil && a != nil && len(a.unbooked) > 0 {
		// The worker tries again, and a payment that cannot be booked must not hide the account.
		if err := c.settle(ctx, caller.RequestID, a.unbooked...); err != nil {
			c.Log.ErrorContext(ctx, "booking a payment failed", "request_id", caller.RequestID, "error", err)
		}
		a, err = c.accounts.Do(caller.AccountID)
	}
	switch {
	case err != nil:
		return Profile{}, err
	case a == nil:
		return Profile{}, errNoAccount
	}
	return a.Profile, nil
}

// Account is an account as its keys see it. It leaves out the address.
type Account struct {
	AccountID    string        `json:"account_id"`
	Tier         apitypes.Tier `json:"tier"`
	TermsVersion string        `json:"tos_version"`
	Entitlements struct {
		Scope  []string `json:"scope"`
		Budget struct {
			RemainingCredits int64 `json:"remaining_credits"`
		} `json:"budget"`
	} `json:"entitlements"`
	VerificationRequired *apitypes.VerificationRequired `json:"verification_required,omitzero"`
}

// Account returns what the caller may call, and with how many credits.
func (c *Core) Account(ctx context.Context, caller Caller) (Account, error) {
	profile, err := c.Profile(ctx, caller)
	view := Account{AccountID: profile.AccountID, Tier: profile.Tier, TermsVersion: profile.TermsVersion}
	view.Entitlements.Scope, view.Entitlements.Budget.RemainingCredits = c.scope, profile.Balance.Remaining
	if profile.MustVerify {
		view.VerificationRequired = c.verificationRequired(profile.AccountID)
	}
	return view, err
}
