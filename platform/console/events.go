package console

import (
	"cmp"

	"forum.bot/forum/platform"
)

var eventsPage = newPage[history]("events")

var headlines = map[platform.EventType]string{
	platform.AccountOpened:    "Account opened",
	platform.AccountVerified:  "Account verified",
	platform.AccountBlocked:   "Account blocked",
	platform.AccountUnblocked: "Account unblocked",
	platform.AccountClosed:    "Account closed",
	platform.EmailChanged:     "Email address changed",
	platform.LowMarkChanged:   "Low-balance threshold set",
	platform.CreditsGranted:   "Credits granted",
	platform.KeyIssued:        "Key issued",
	platform.KeyRotated:       "Key rotated",
	platform.KeyRevoked:       "Key revoked",
	platform.KeyBlocked:       "Key blocked",
	platform.KeyUnblocked:     "Key unblocked",
	platform.KeyMadeOperator:  "Key given the operator flag",
	platform.KeysReviewed:     "Keys reviewed",
	platform.LoggedIn:         "Logged in",
	platform.LoggedOut:        "Logged out",
	platform.PaymentOpened:    "Payment opened",
	platform.PaymentCredited:  "Payment credited",
	platform.PaymentReversed:  "Payment reversed",
}

// actors names those that are not keys.
var actors = map[string]string{
	"signup": "signup", "session": "you", "pay_link": "the pay link", "payments": "the payment service", "operator": "the seller",
}

type history struct {
	Events []event
	// Before continues the list, which goes on if it is above 1.
	Before int64
}

type event struct {
	platform.Event
	Headline, KeyName, By string
}

func (v *visit) events() error {
	// A cursor that cannot be read starts at the newest.
	before, _ := parseWhole(v.c.QueryParam("before"))
	events, err := v.core.Events(v.ctx(), v.caller, before, pageSize)
	if err != nil {
		return err
	}
	subjects := make([]string, len(events))
	for i, e := range events {
		subjects[i] = e.Subject
	}
	names, err := v.core.KeyNames(v.ctx(), v.caller, subjects)
	if err != nil {
		return err
	}
	var h history
	for _, e := range events {
		if credits, ok := parseWhole(e.Subject); ok {
			e.Subject = count(credits, "credit")
		}
		h.Events = append(h.Events, event{e, cmp.Or(headlines[e.Type], string(e.Type)), names[e.Subject], cmp.Or(actors[e.Actor], e.Actor)})
		h.Before = e.Number
	}
	return eventsPage.show(v, h)
}
