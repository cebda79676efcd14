package platform

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

// Signup asks for a new account.
type Signup struct {
	Email, TermsVersion string
	// Marker is the Idempotency-Key, and Peer the caller's address for the limit.
	Marker, Peer, RequestID string
}

// Welcome answers a signup.
type Welcome struct {
	Account struct {
		AccountID    string        `json:"account_id"`
		Tier         apitypes.Tier `json:"tier"`
		TermsVersion string        `json:"tos_version"`
		CreatedAt    time.Time     `json:"created_at"`
	} `json:"account"`
	Key   IssuedKey `json:"key"`
	Grant struct {
		Credits int64 `json:"credits"`
	} `json:"grant"`
	VerificationRequired *apitypes.VerificationRequired `json:"verification_required,omitzero"`
}

// SignUp opens an account with its first key and its grant, all or nothing.
//
// Refusals, in order: the marker, the address, Terms that were never published,
// the daily limit, a marker reused, Terms that are no longer current, an address
// that is taken. So a retry gets its answer even if the Terms have changed since.
func (c *Core) SignUp(ctx context.Context, s Signup) (_ Welcome, replayed bool, err error) {
	marker, err := signupMarker.parse(s.Marker)
	if err != nil {
		return Welcome{}, false, err
	}
	email, err := parseAddress("identity.email", s.Email)
	if err != nil {
		return Welcome{}, false, err
	}
	version, limits := strings.TrimSpace(s.TermsVersion), c.signupLimits(s.Peer, email)
	if _, err := c.Terms(ctx, version); version == "" || envelope.Is(err, envelope.NotFound) {
		return Welcome{}, false, c.staleTerms()
	}

	a := attempt{operation: "signup", marker: marker, request: []string{email.key, version}}
	welcome, replayed, err := once(ctx, c, a, func(tx *postgres.Tx) (Welcome, error) {
		welcome, err := c.openAccount(ctx, tx, email, version, s.RequestID)
		if err == nil && limits != nil {
			err = c.count(ctx, tx, 1, limits...)
		}
		return welcome, err
	})

	// A replay returns a key, so guessing a marker must be limited. A wrong guess
	// is counted, outside the transaction that it failed. A replay is free, until
	// its own address has had more than the allowance.
	var limited error
	switch {
	case limits == nil:
	case envelope.Is(err, envelope.EmailExists), envelope.Is(err, envelope.InvalidParams):
		limited = c.count(ctx, c.pool, 1, limits...)
	case replayed:
		limited = c.count(ctx, c.pool, 0, limits[0])
	}
	if limited != nil {
		return Welcome{}, false, limited
	}
	return welcome, replayed, err
}

func (c *Core) signupLimits(peer string, email address) []limit {
	if c.SignupsPerDay == 0 {
		return nil
	}
	return []limit{
		{"signups a day with one address", email.key, c.SignupsPerDay, day},
		{"signups a day for one mailbox", email.mailbox(), c.SignupsPerDay, day},
		{"signups a day from one network address", peer, c.SignupsPerDay, day},
	}
}

func (c *Core) staleTerms() error {
	refusal := envelope.Invalid("tos_version must be the current version, %s. The Terms are at %s/tos.", c.Contracts.CurrentTerms().Version, c.Links.API)
	refusal.NextAction = envelope.RefetchTerms
	return refusal
}

func (c *Core) openAccount(ctx context.Context, tx *postgres.Tx, email address, version, requestID string) (w Welcome, err error) {
	if version != c.Contracts.CurrentTerms().Version {
		return w, c.staleTerms()
	}
	caller := Caller{AccountID: "acct_" + strings.ToLower(rand.Text()[:16]), RequestID: requestID, actor: actorSignup}
	now := c.now()
	inserted, err := tx.Exec(ctx, `
		INSERT INTO platform.accounts (account_id, email, email_key, tos_version, created_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (email_key) DO NOTHING`, caller.AccountID, email.text, email.key, version, now)
	if err != nil {
		return w, err
	}
	if inserted.RowsAffected() == 0 {
		return w, &envelope.Error{
			Code: envelope.EmailExists, ActionURL: c.Links.Site + "/login",
			Message: "This address has an account already. Its owner can log in at action_url and issue a key.",
		}
	}

	w.Account.AccountID, w.Account.Tier, w.Account.TermsVersion, w.Account.CreatedAt = caller.AccountID, apitypes.Untrusted, version, now
	w.Grant.Credits = c.Contracts.Money.SignupGrant
	switch free, err := c.takeFreeAccount(ctx, tx); {
	case err != nil:
		return w, err
	case free:
		entitlement.Open(tx, caller.AccountID)
	default:
		entitlement.OpenMustVerify(tx, caller.AccountID)
		w.VerificationRequired = c.verificationRequired(caller.AccountID)
	}
	c.ledger.OpenAccount(tx, caller.AccountID)
	c.ledger.Fund(tx, ledger.Funding{AccountID: caller.AccountID, Provenance: apitypes.Granted, Credits: w.Grant.Credits, Cause: "signup", At: now})
	w.Key = issue(tx, caller, "", now)
	record(tx, caller, now, AccountOpened, w.Key.KeyID)
	return w, nil
}
