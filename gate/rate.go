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
	// owner is an account, or the network address of a caller without a key.
	owner     string
	perMinute int
}

func newRates() *rates {
	return otter.Must(&otter.Options[bucket, *rate.Limiter]{MaximumSize: ratedAccounts})
}

func (g *Gate) checkRate(key *entitlement.Record) error {
	b := bucket{owner: key.AccountID, perMinute: g.RateUntrusted}
	if key.Tier == apitypes.Verified {
		b.perMinute = g.RateVerified
	}
	if wait, ok := b.take(g.rates, g.Now()); !ok {
		return envelope.Limited(wait, "An account that is %s may make %d calls a minute. Try again after retry_after seconds.", key.Tier, b.perMinute)
	}
	return nil
}

// checkPeerRate has buckets of its own, so that no number of peers can displace an account's.
func (g *Gate) checkPeerRate(peer string) error {
	b := bucket{owner: peer, perMinute: g.RateUntrusted}
	if wait, ok := b.take(g.peerRates, g.Now()); !ok {
		return envelope.Limited(wait, "A network address may make %d calls a minute without a key. Try again after retry_after seconds.", b.perMinute)
	}
	return nil
}

// take takes one call from the bucket, which holds a minute's worth, or says how long
// that must wait.
func (b bucket) take(all *rates, now time.Time) (wait time.Duration, ok bool) {
	if b.perMinute == 0 {
		return 0, true
	}
	limiter, ok := all.GetIfPresent(b)
	if !ok {
		limiter, _ = all.SetIfAbsent(b, rate.NewLimiter(rate.Limit(b.perMinute)/60, b.perMinute))
	}
	if limiter.AllowN(now, 1) {
		return 0, true
	}
	return time.Duration((1 - limiter.TokensAt(now)) / float64(limiter.Limit()) * float64(time.Second)), false
}
