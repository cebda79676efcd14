package billing

import (
	"context"
	"fmt"
	"strings"

	"github.com/stripe/stripe-go/v76"
	"golang.org/x/sync/errgroup"

	"forum.bot/forum/internal/postgres"
)

const (
	// concurrentFetches keeps a backlog well below Stripe's rate limit.
	concurrentFetches = 4
	// refetchRounds bounds one run of the refetch task.
	refetchRounds = 5
)

// ticket is the right to record one fetch of an intent. The next ticket, or the
// next event, voids it: what its holder read may be out of date by then.
type ticket struct {
	Number      int64
	IntentID    string
	AccountID   string
	Kind        Kind
	AmountMinor int64
	Currency    string
	SessionID   string
	Livemode    bool
}

// takeTickets takes a ticket for each intent that meets the condition, in which
// $1 is the time. For a stale intent it also books the next try, in case this
// one fails or is killed. The wait is as long as the intent has been stale, so
// it doubles.
func (b *Bridge) takeTickets(ctx context.Context, condition string, args ...any) ([]ticket, error) {
	tickets, err := postgres.Select[ticket](ctx, b.pool, `
		UPDATE billing.intents
		SET ticket = ticket + 1, refetch_at = CASE WHEN stale_since IS NOT NULL
			THEN $1::timestamptz + least(greatest($1 - stale_since, '10 seconds'), '1 hour') END
		WHERE `+condition+`
		RETURNING ticket, id, account_id, kind, amount_minor, currency, session_id, livemode`,
		append([]any{b.now()}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("begin a fetch: %w", err)
	}
	return tickets, nil
}

// refetch fetches the intents that an event has made stale. The read budget does
// not apply: money has moved, and each payment adds to Stripe's allowance.
func (b *Bridge) refetch(ctx context.Context) error {
	for range refetchRounds {
		tickets, err := b.takeTickets(ctx, `id = ANY (ARRAY(
			SELECT id FROM billing.intents WHERE refetch_at <= $1 ORDER BY refetch_at LIMIT $2 FOR UPDATE SKIP LOCKED))`,
			concurrentFetches)
		if err != nil {
			return err
		}
		if err := b.fetchAll(ctx, tickets); err != nil || len(tickets) < concurrentFetches {
			return err
		}
	}
	return nil
}

// fetchAll fetches the intents side by side, and returns the first failure.
func (b *Bridge) fetchAll(ctx context.Context, tickets []ticket) error {
	var group errgroup.Group
	for _, t := range tickets {
		group.Go(func() error { return b.fetch(ctx, t) })
	}
	return group.Wait()
}

// fetch reads an intent's payment from Stripe and records it.
func (b *Bridge) fetch(ctx context.Context, t ticket) error {
	r, err := b.read(ctx, t)
	if err != nil {
		return err
	}
	if r.mismatch != "" {
		if err := b.reportStray(ctx, t.SessionID, Stray{t.AccountID, t.IntentID, r.mismatch}); err != nil {
			return err
		}
	}
	if r.state == Succeeded {
		err = b.recordSuccess(ctx, t, r)
	} else {
		err = b.recordUnpaid(ctx, t, r.state)
	}
	if err != nil {
		return fmt.Errorf("record a payment: %w", err)
	}
	return nil
}

// reading is what Stripe says of an intent.
type reading struct {
	state        State
	paymentID    string
	netPaidMinor int64
	// mismatch says how a payment differs from its order, if it does.
	mismatch string
}

func (b *Bridge) read(ctx context.Context, t ticket) (reading, error) {
	ctx, cancel := context.WithTimeout(ctx, b.stripeTimeout)
	defer cancel()
	session, err := b.stripe.getSession(ctx, t.SessionID)
	switch {
	case err != nil:
		return reading{}, err
	case session.Status == stripe.CheckoutSessionStatusExpired:
		return reading{state: Expired}, nil
	case t.Kind == Verification && session.Status == stripe.CheckoutSessionStatusComplete:
		return reading{state: Succeeded}, nil
	case t.Kind == Verification || session.PaymentStatus != stripe.CheckoutSessionPaymentStatusPaid:
		// A page can be complete before its money has arrived.
		return reading{state: Pending}, nil
	}
	if mismatch := t.mismatch(session); mismatch != "" {
		return reading{state: Failed, mismatch: mismatch}, nil
	}

	payment := session.PaymentIntent
	var disputes []stripe.Dispute
	if payment.LatestCharge.Disputed {
		if disputes, err = b.stripe.listDisputes(ctx, payment.ID); err != nil {
			return reading{}, err
		}
	}
	net := netPaidMinor(t.AmountMinor, payment.LatestCharge.AmountRefunded, disputes)
	return reading{state: Succeeded, paymentID: payment.ID, netPaidMinor: net}, nil
}

func (t ticket) mismatch(session *stripe.CheckoutSession) string {
	currency := strings.ToUpper(string(session.Currency))
	switch {
	case session.Livemode != t.Livemode:
		return "the page was opened and paid in different modes, one live and one test"
	case session.AmountTotal != t.AmountMinor || currency != t.Currency:
		return fmt.Sprintf("the order was for %d minor units of %s, and %d of %.3s were paid", t.AmountMinor, t.Currency, session.AmountTotal, currency)
	}
	return ""
}

// netPaidMinor is what the seller still holds of a payment. Refunds and
// disputes can add up to more than was paid, but never cost other credits.
func netPaidMinor(paidMinor, refundedMinor int64, disputes []stripe.Dispute) int64 {
	less := func(net, taken int64) int64 { return net - min(max(taken, 0), net) }
	net := less(paidMinor, refundedMinor)
	for _, dispute := range disputes {
		switch dispute.Status {
		case stripe.DisputeStatusNeedsResponse, stripe.DisputeStatusUnderReview, stripe.DisputeStatusLost:
			net = less(net, dispute.Amount)
		}
	}
	return net
}

// recordSuccess may follow an expiry, which our clock can decide too early.
func (b *Bridge) recordSuccess(ctx context.Context, t ticket, r reading) error {
	const changed = `(revision = 0 OR net_paid_minor <> $3)`
	_, err := b.pool.Exec(ctx, `
		UPDATE billing.intents
		SET state = 'succeeded', net_paid_minor = $3, payment_id = nullif($4, ''), paid_at = coalesce(paid_at, $5),
			revision = revision + `+changed+`::int,
			unbooked_since = coalesce(unbooked_since, CASE WHEN `+changed+` THEN $5::timestamptz END),
			stale_since = NULL, refetch_at = NULL
		WHERE id = $1 AND ticket = $2`,
		t.IntentID, t.Number, r.netPaidMinor, r.paymentID, b.now())
	return err
}

// recordUnpaid never undoes a success, and never reopens a page.
func (b *Bridge) recordUnpaid(ctx context.Context, t ticket, state State) error {
	_, err := b.pool.Exec(ctx, `
		UPDATE billing.intents
		SET state = CASE WHEN state = 'succeeded' OR $3 = 'pending' THEN state ELSE $3 END, stale_since = NULL, refetch_at = NULL
		WHERE id = $1 AND ticket = $2`,
		t.IntentID, t.Number, state)
	return err
}
