package platform

import (
	"context"
	"math"
	"time"

	"forum.bot/forum/internal/postgres"
)

// EventType says what happened to an account.
type EventType string

// An event's subject is the key or payment that its type names, unless noted.
const (
	AccountOpened    EventType = "account.opened" // subject: the first key
	AccountVerified  EventType = "account.verified"
	AccountBlocked   EventType = "account.blocked"
	AccountUnblocked EventType = "account.unblocked"
	AccountClosed    EventType = "account.closed"
	EmailChanged     EventType = "account.email_changed"
	LowMarkChanged   EventType = "account.low_balance_threshold_changed" // subject: the credits
	CreditsGranted   EventType = "credits.granted"                       // subject: the credits
	KeyIssued        EventType = "key.issued"
	KeyRotated       EventType = "key.rotated"
	KeyRevoked       EventType = "key.revoked"
	KeyBlocked       EventType = "key.blocked"
	KeyUnblocked     EventType = "key.unblocked"
	KeyMadeOperator  EventType = "key.made_operator"
	KeysReviewed     EventType = "keys.reviewed"
	LoggedIn         EventType = "session.opened"
	LoggedOut        EventType = "session.closed"
	PaymentOpened    EventType = "payment.opened"
	PaymentCredited  EventType = "payment.credited"
	PaymentReversed  EventType = "payment.reversed"
)

// Event is one line of an account's history.
type Event struct {
	// Number counts the account's events from 1, in the order of their commits.
	Number     int64     `json:"number"`
	Type       EventType `json:"type"`
	Subject    string    `json:"subject,omitempty"`
	Actor      string    `json:"actor"`
	RequestID  string    `json:"request_id,omitempty"`
	OccurredAt time.Time `json:"occurred_at"`
}

// record queues an event for each subject. tx holds the account's lock.
func record(tx *postgres.Tx, caller Caller, now time.Time, what EventType, subjects ...string) {
	for _, subject := range subjects {
		tx.Queue(`
			INSERT INTO platform.events (account_id, number, type, subject, actor, request_id, occurred_at)
			VALUES ($1::text, 1 + coalesce((SELECT number FROM platform.events WHERE account_id = $1 ORDER BY number DESC LIMIT 1), 0), $2, $3, $4, $5, $6)`,
			caller.AccountID, string(what), subject, caller.actor, caller.RequestID, now)
	}
}

// Events returns up to limit of the account's events, newest first, that have a
// number below before; 0 starts at the newest. There are more if the last one's
// number is above 1.
func (c *Core) Events(ctx context.Context, caller Caller, before int64, limit int) ([]Event, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	return postgres.Select[Event](ctx, c.pool, `
		SELECT number, type, subject, actor, request_id, occurred_at FROM platform.events
		WHERE account_id = $1 AND number < $2 ORDER BY number DESC LIMIT $3`, caller.AccountID, before, limit)
}
