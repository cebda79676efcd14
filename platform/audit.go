package platform

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/billing"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

// bookingGrace is how long a payment may wait to be booked before that is a
// finding. A running worker takes a fraction of a second.
const bookingGrace = 5 * time.Second

// Audit recomputes the books and holds them against the payments, all in one
// snapshot, so it can run beside live traffic. No findings means that all is well.
func Audit(ctx context.Context, pool *pgxpool.Pool, now time.Time) (findings []ledger.Finding, err error) {
	book, err := ledger.New(ctx, pool)
	if err != nil {
		return nil, err
	}
	err = postgres.InSnapshot(ctx, pool, func(tx *postgres.Tx) error {
		// The ledger's audit must be the first read of the snapshot.
		books, err := book.Audit(ctx, tx)
		if err != nil {
			return err
		}
		payments, err := auditPayments(ctx, book, tx, now)
		if err != nil {
			return err
		}
		unopened, err := auditAccounts(ctx, book, tx)
		findings = append(append(books, payments...), unopened...)
		return err
	})
	return findings, err
}

// auditAccounts finds the accounts that only one of Core and the ledger knows.
func auditAccounts(ctx context.Context, book *ledger.Ledger, tx *postgres.Tx) ([]ledger.Finding, error) {
	inLedger, err := book.AccountIDs(ctx, tx)
	if err != nil {
		return nil, err
	}
	return postgres.Select[ledger.Finding](ctx, tx, `
		SELECT coalesce(a.account_id, booked), 'it is in only one of the accounts and the ledger'
		FROM platform.accounts a FULL JOIN unnest($1::text[]) AS booked ON a.account_id = booked
		WHERE a.account_id IS NULL OR booked IS NULL`, inLedger)
}

func auditPayments(ctx context.Context, book *ledger.Ledger, tx *postgres.Tx, now time.Time) (findings []ledger.Finding, err error) {
	found := func(accountID, format string, args ...any) {
		findings = append(findings, ledger.Finding{AccountID: accountID, Problem: fmt.Sprintf(format, args...)})
	}
	purchases, err := book.Purchases(ctx, tx)
	if err != nil {
		return nil, err
	}
	settlements, err := billing.Settlements(ctx, tx)
	if err != nil {
		return nil, err
	}
	strays, err := billing.Strays(ctx, tx)
	if err != nil {
		return nil, err
	}

	type payment struct{ accountID, intentID string }
	inLedger := make(map[payment]int64, len(purchases))
	for _, p := range purchases {
		inLedger[payment{p.AccountID, strings.TrimPrefix(p.Cause, paymentCause)}] = p.Credits
	}
	for _, s := range settlements {
		booked := inLedger[payment{s.AccountID, s.IntentID}]
		delete(inLedger, payment{s.AccountID, s.IntentID})
		switch {
		case booked != s.BookedCredits:
			found(s.AccountID, "payment %s should have booked %d credits, but the ledger has %d", s.IntentID, s.BookedCredits, booked)
		case s.UnbookedSince != nil && now.Sub(*s.UnbookedSince) > bookingGrace:
			found(s.AccountID, "payment %s is worth %d credits, but has waited since %s to be booked", s.IntentID, s.NetCredits, s.UnbookedSince.Format(time.RFC3339))
		}
	}
	for p, credits := range inLedger {
		found(p.accountID, "the ledger has %d bought credits for %s, which was never paid", credits, p.intentID)
	}
	for _, stray := range strays {
		found(stray.AccountID, "payment %s is not in the books: %s", stray.IntentID, stray.Reason)
	}
	return findings, nil
}
