package gate

import (
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
)

// ratedAccounts bounds the buckets. The accounts that lose theirs are the
// quietest, which are the furthest from any limit.
const ratedAccounts = 50_000

// rates holds a token bucket for each account and allowance.
type rates = otter.Cache[bucket, *rate.Limiter]

type bucket struct {
	accountID string
	perMinute int
}

func newRates() *rates {
	return otter.Must(&otter.Options[bucket, *rate.Limiter]{MaximumSize: ratedAccounts})
}

// checkRate takes one call from the account's bucket, which holds a minute's worth.
func (g *Gate) checkRate(key *entitlement.Record) error {
	b := bucket{accountID: key.AccountID, perMinute: g.RateUntrusted}
	if key.Tier == apitypes.Verified {
		b.perMinute = g.RateVerified
	}
	if b.perMinute == 0 {
		return nil
	}
	limiter, ok := g.rates.GetIfPresent(b)
	if !ok {
		limiter, _ = g.rates.SetIfAbsent(b, rate.NewLimiter(rate.Limit(b.perMinute)/60, b.perMinute))
	}
	now := g.Now()
	if limiter.AllowN(now, 1) {
		return nil
	}
	wait := time.Duration((1 - limiter.TokensAt(now)) / float64(limiter.Limit()) * float64(time.Second))
	return envelope.Limited(wait, "An account that is %s may make %d calls a minute. Try again after retry_after seconds.", key.Tier, b.perMinute)
}
