// Package billing is the Billing Bridge, the only code that knows Stripe. It
// opens hosted pages and keeps, for each intent, the net amount that has been
// paid. It never calls Core or the ledger: Core pulls with [Unbooked] and [Take].
//
// Its invariants:
//
//   - An intent is stored before Stripe hears of it, and shows one page, ever.
//   - Money is recorded only from a fetch. A webhook, the owner's return, a poll
//     and the sweep merely cause one, so they may repeat and come in any order.
//   - A recorded fetch began after the one before it was recorded.
//   - No transaction stays open while Stripe is called.
package billing

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/internal/periodic"
)

// Config is what a Bridge needs to know.
type Config struct {
	StripeKey     string
	WebhookSecret string
	// StripeAPIURL replaces Stripe's own address unless it is empty.
	StripeAPIURL string
	// Deployment tells our payments from others in the same Stripe account. It
	// must survive the restore of a backup.
	Deployment string
	// SellerName is shown on the hosted page.
	SellerName string
	Log        *slog.Logger
	Now        func() time.Time
}

// Bridge talks to Stripe. Any number of them may share a database.
type Bridge struct {
	pool          *pgxpool.Pool
	stripe        *stripeAPI
	stripeTimeout time.Duration
	webhookSecret string
	deployment    string
	sellerName    string
	log           *slog.Logger
	now           func() time.Time
}

// New returns a Bridge. It calls neither Stripe nor the database.
func New(pool *pgxpool.Pool, config Config) (*Bridge, error) {
	switch {
	case config.StripeKey == "":
		return nil, errors.New("billing needs a Stripe key")
	case config.WebhookSecret == "":
		// The SDK would accept events signed with the empty secret, which anyone can do.
		return nil, errors.New("billing needs a webhook secret")
	case config.Deployment == "" || config.SellerName == "":
		return nil, errors.New("billing needs the names of the deployment and the seller")
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Bridge{
		pool:          pool,
		stripe:        newStripeAPI(config.StripeKey, config.StripeAPIURL),
		stripeTimeout: stripeTimeout,
		webhookSecret: config.WebhookSecret,
		deployment:    config.Deployment,
		sellerName:    config.SellerName,
		log:           cmp.Or(config.Log, slog.Default()),
		now:           config.Now,
	}, nil
}

// Tasks returns the Bridge's background work, which any number of nodes may
// run at once. Each keeps its schedule in the database and calls Stripe only
// when something is due.
func (b *Bridge) Tasks() []periodic.Task {
	return []periodic.Task{
		{Name: "billing poll", Every: time.Second, Timeout: time.Minute, Do: b.poll},
		{Name: "billing sweep", Every: time.Second, Timeout: time.Minute, Do: b.sweep},
		{Name: "billing refetch", Every: time.Second, Timeout: time.Minute, Do: b.refetch},
		{Name: "billing expiry", Every: 15 * time.Second, Timeout: time.Minute, Do: b.expire},
		{Name: "billing gauges", Every: 15 * time.Second, Timeout: 10 * time.Second, Do: b.measure},
		{Name: "billing pruning", Every: time.Hour, Timeout: 10 * time.Minute, Do: b.pruneEvents},
	}
}
