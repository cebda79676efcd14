package platform

import (
	"context"
	"errors"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/billing"
	"forum.bot/forum/internal/envelope"
)

// ListPayments returns a page of the account's payments, newest first. Its cursor
// is a payment's id.
func (c *Core) ListPayments(ctx context.Context, p Principal, page apitypes.PageRequest) (list apitypes.PaymentList, err error) {
	if err := c.authorize(ctx, p, ActionListPayments); err != nil {
		return list, err
	}
	size := DefaultPageSize.Of(page)
	intents, err := billing.List(ctx, c.pool, p.accountID, page.Before, size+1)
	if errors.Is(err, billing.ErrNoIntent) {
		err = ErrBadCursor
	}
	if err != nil {
		return list, err
	}
	intents, list.Page = cutPage(intents, size, func(intent billing.Intent) string { return intent.ID })
	for _, intent := range intents {
		list.Payments = append(list.Payments, paymentOf(intent))
	}
	return list, c.bookIntents(ctx, p.requestID, intents...)
}

var errNoPayment = envelope.New(envelope.NotFound, "There is no such payment. Use an intent_id from the account's list of payments.")

// Payment returns one of the account's payments. If it has succeeded, its
// credits have landed.
func (c *Core) Payment(ctx context.Context, p Principal, intentID string) (none apitypes.PaymentResponse, err error) {
	if err := c.authorize(ctx, p, ActionGetPayment); err != nil {
		return none, err
	}
	intent, err := c.ownIntent(ctx, p, intentID)
	return apitypes.PaymentResponse{Intent: paymentOf(intent)}, err
}

// invoicesPerDay keeps one owner from using up the reads that Stripe allows.
const invoicesPerDay = 100

// Invoice returns where the invoice of one of the account's payments can be read.
func (c *Core) Invoice(ctx context.Context, p Principal, intentID string) (invoice apitypes.Invoice, err error) {
	if err := c.authorize(ctx, p, ActionGetInvoice); err != nil {
		return invoice, err
	}
	intent, err := c.ownIntent(ctx, p, intentID)
	switch {
	case err != nil:
		return invoice, err
	case !paymentOf(intent).HasInvoice:
		return invoice, envelope.New(envelope.NotFound, "This payment has no invoice. Only one that shows has_invoice does.")
	}
	if err := c.count(ctx, c.pool, 1, limit{"invoices fetched a day for one account", p.accountID, invoicesPerDay, day}); err != nil {
		return invoice, err
	}
	invoice.URL, err = c.bridge.InvoiceURL(ctx, intentID)
	return invoice, err
}

// ownIntent is [Core.bookedIntent], for which another account's payment does not exist.
func (c *Core) ownIntent(ctx context.Context, p Principal, intentID string) (billing.Intent, error) {
	intent, err := c.bookedIntent(ctx, intentID, p.requestID)
	if err == nil && intent.AccountID != p.accountID {
		return billing.Intent{}, errNoPayment
	}
	return intent, err
}

// bookedIntent returns a payment, having booked whatever it is now worth.
func (c *Core) bookedIntent(ctx context.Context, intentID, requestID string) (billing.Intent, error) {
	intent, err := billing.Get(ctx, c.pool, intentID)
	if errors.Is(err, billing.ErrNoIntent) {
		return intent, errNoPayment
	}
	if err != nil {
		return intent, err
	}
	return intent, c.bookIntents(ctx, requestID, intent)
}

func paymentOf(intent billing.Intent) apitypes.Payment {
	p := apitypes.Payment{
		IntentID: intent.ID, Type: apitypes.PaymentType(intent.Kind), State: apitypes.PaymentState(intent.State), HostedURL: intent.HostedURL,
		CreatedAt: intent.CreatedAt, PaidAt: intent.PaidAt,
		Automatic: intent.Automatic, Confirming: intent.Confirming, EndReason: apitypes.EndReason(intent.EndReason),
	}
	if intent.SavesCard {
		// Keys and pay links see payments too, and only the owner may save a card.
		p.HostedURL = ""
	}
	if intent.Kind == billing.Topup {
		p.AmountMinor, p.Currency, p.Credits = intent.AmountMinor, intent.Currency, intent.AmountMinor*intent.CreditsPerMinor
	}
	if intent.State == billing.Succeeded {
		p.TaxMinor, p.ReversedMinor, p.HasInvoice = intent.TaxMinor, intent.ReversedMinor, intent.Taxed && intent.Kind == billing.Topup
	}
	return p
}
