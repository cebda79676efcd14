package console

import (
	"time"

	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

const pageSize = 50

var (
	paymentsPage = newPage[paymentList]("payments")
	receiptPage  = newPage[receipt]("receipt")
)

type paymentList struct {
	Payments []platform.Payment
	// Before continues the list, if it goes on.
	Before string
	// Months are those that have a statement, newest first.
	Months []time.Time
}

func (v *visit) payments() error {
	payments, more, err := v.core.Payments(v.ctx(), v.caller, v.c.QueryParam("before"), pageSize)
	if err != nil {
		return err
	}
	list := paymentList{Payments: payments, Months: monthsBack(v.core.Now(), v.owner.CreatedAt)}
	if more {
		list.Before = payments[len(payments)-1].IntentID
	}
	return paymentsPage.show(v, list)
}

// monthsBack returns the start of each UTC month from that of last back to that of first.
func monthsBack(last, first time.Time) (months []time.Time) {
	year, month, _ := last.UTC().Date()
	for start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC); start.AddDate(0, 1, 0).After(first); start = start.AddDate(0, -1, 0) {
		months = append(months, start)
	}
	return months
}

type receipt struct {
	platform.Payment
	NetMinor int64
}

func (v *visit) receipt() error {
	payment, err := v.core.Payment(v.ctx(), v.caller, web.Param(v.c, "intent_id"))
	switch {
	case err != nil:
		return err
	case payment.PaidAt == nil || payment.AmountMinor == 0:
		// No money has moved, so there is a state to show but no receipt.
		return v.seeOther("/paid/" + payment.IntentID)
	}
	return receiptPage.show(v, receipt{Payment: payment, NetMinor: payment.AmountMinor - payment.ReversedMinor})
}
