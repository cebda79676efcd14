package billing

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/internal/postgres"
)

// Kind says what an intent is for.
type Kind string

// The kinds of intent.
const (
	// Verification attaches a card and charges nothing.
	Verification Kind = "verification"
	// Topup buys credits.
	Topup Kind = "topup"
)

// State says how far an intent has come.
type State string

// The states of an intent. Nothing leads out of Succeeded, not even a refund.
const (
	// Created has no page yet or, if it is automatic, cannot be charged yet.
	Created State = "created"
	// Pending has a page, or is being charged. A card that is declined on a page
	// leaves it so, for another to be tried.
	Pending State = "pending"
	// Succeeded was paid, or had a card attached.
	Succeeded State = "succeeded"
	// Failed ended for its [EndReason], never got a page, or was paid otherwise
	// than ordered: see [Strays].
	Failed State = "failed"
	// Expired had a page that closed unpaid.
	Expired State = "expired"
)

// Intent is one payment or card check.
type Intent struct {
	// ID cannot be guessed, so it may serve as a capability.
	ID        string
	AccountID string
	Kind      Kind
	State     State
	// AmountMinor is the price, before tax.
	AmountMinor     int64
	Currency        string
	CreditsPerMinor int64
	// NetPaidMinor is the part of AmountMinor that refunds and disputes have left.
	NetPaidMinor int64
	// Revision counts the first success, and each later refund, dispute or undoing of one.
	Revision int64
	// Booked is true once Core has taken the newest revision, and false while there is none.
	Booked bool
	// HostedURL is empty unless the page is open and is to stay so.
	HostedURL string
	CreatedAt time.Time
	// PaidAt is when the Bridge learned of the success.
	PaidAt *time.Time

	// Taxed says that a payment has an invoice, or that a saved card has the address for one.
	Taxed bool
	// TaxMinor was paid on top of AmountMinor.
	TaxMinor int64
	// ReversedMinor is what refunds and disputes have taken back, tax included.
	ReversedMinor int64
	// FirstBooking says that Core has taken no revision yet.
	FirstBooking bool
	// NewDispute says that there has been a dispute since Core last took a revision.
	NewDispute bool
	// Verifies says that a success verifies the account.
	Verifies bool
	// Automatic is a top-up from a saved card.
	Automatic bool
	// SavesCard is a verification that keeps its card for automatic payments.
	SavesCard bool
	// CardLabel names a saved card for its owner, such as "Visa ending in 4242".
	CardLabel string
	// Confirming says that Stripe has told of a payment which could not be fetched yet.
	Confirming bool
	EndReason  EndReason
	// PaymentID is Stripe's id for the payment, once that has had its outcome. It is for the seller's eyes.
	PaymentID string
}

// Open reports whether the intent still waits for its outcome.
func (i Intent) Open() bool { return i.State == Created || i.State == Pending }

// intentColumns are in the order of Intent's fields.
const intentColumns = `
	id, account_id, kind, state, amount_minor, currency, credits_per_minor, net_paid_minor, revision,
	revision > 0 AND unbooked_since IS NULL,
	CASE WHEN state = 'pending' AND end_reason = '' AND stale_since IS NULL THEN coalesce(hosted_url, '') ELSE '' END, created_at, paid_at,
	taxed, tax_minor, refunded_minor + disputed_minor, revision > 0 AND NOT ever_booked, disputes > booked_disputes, verifies, automatic, consent <> '', card_label,
	revision = 0 AND stale_since IS NOT NULL, end_reason, CASE WHEN state <> 'pending' THEN coalesce(payment_id, '') ELSE '' END`

// Order is what an account asks for. A verification has no amount.
type Order struct {
	AccountID       string
	Kind            Kind
	AmountMinor     int64
	Currency        string
	CreditsPerMinor int64
	// ReturnURL, with "/" and the intent's id added, is where the owner comes
	// back to, paid or not.
	ReturnURL string
	// Taxed is what [Bridge.Taxes] said when the order was made.
	Taxed bool
	// Consent, if set, has a verification save its card. The page shows these words.
	Consent string
	// Verified says that the account needs no verification, so its card is not
	// counted as having given one.
	Verified bool
}

// ErrNoIntent means that no intent has the id.
var ErrNoIntent = errors.New("no such intent")

// Create queues a new intent in the caller's transaction. Once that has
// committed, [Bridge.Publish] gets the intent its page.
func Create(tx *postgres.Tx, order Order, now time.Time) (intentID string) {
	intentID = newIntentID()
	tx.Queue(`
		INSERT INTO billing.intents (id, account_id, kind, amount_minor, currency, credits_per_minor, return_url, created_at, taxed, consent, verifies)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		intentID, order.AccountID, order.Kind, order.AmountMinor, order.Currency, order.CreditsPerMinor,
		order.ReturnURL+"/"+intentID, now, order.Taxed, order.Consent, !order.Verified)
	return intentID
}

func newIntentID() string { return "intent_" + strings.ToLower(rand.Text()) }

// Get returns an intent, or [ErrNoIntent].
func Get(ctx context.Context, db postgres.Querier, intentID string) (Intent, error) {
	return oneIntent(ctx, db, `SELECT `+intentColumns+` FROM billing.intents WHERE id = $1`, intentID)
}

// List returns an account's intents, newest first, from the one before
// beforeIntentID or, if that is empty, from the top. That one must be the account's, or
// the error is [ErrNoIntent].
func List(ctx context.Context, db postgres.Querier, accountID, beforeIntentID string, limit int) ([]Intent, error) {
	before := int64(math.MaxInt64)
	if beforeIntentID != "" {
		switch err := db.QueryRow(ctx, `SELECT serial FROM billing.intents WHERE id = $1 AND account_id = $2`, beforeIntentID, accountID).Scan(&before); {
		case errors.Is(err, pgx.ErrNoRows):
			return nil, ErrNoIntent
		case err != nil:
			return nil, fmt.Errorf("list intents: %w", err)
		}
	}
	intents, err := postgres.Select[Intent](ctx, db, `
		SELECT `+intentColumns+` FROM billing.intents WHERE account_id = $1 AND serial < $2 ORDER BY serial DESC LIMIT $3`, accountID, before, limit)
	if err != nil {
		return nil, fmt.Errorf("list intents: %w", err)
	}
	return intents, nil
}

// oneIntent runs a statement that yields intentColumns for at most one row.
func oneIntent(ctx context.Context, db postgres.Querier, sql string, args ...any) (Intent, error) {
	intents, err := postgres.Select[Intent](ctx, db, sql, args...)
	if err != nil {
		return Intent{}, fmt.Errorf("query an intent: %w", err)
	}
	if len(intents) == 0 {
		return Intent{}, ErrNoIntent
	}
	return intents[0], nil
}
