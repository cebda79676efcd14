package ledger

import (
	"iter"
	"maps"
	"time"

	"forum.bot/forum/apitypes"
)

const microsPerDay = int64(day / time.Microsecond)

// tally sums call records into rows of usage.
type tally map[usageKey]*usageSum

type usageKey struct {
	accountID, product, keyID, item string
	outcome                         apitypes.Outcome
	// day counts UTC days from 1970.
	day int64
}

type usageSum struct {
	calls, credits, granted int64
	lastMicros              int64
}

func (t tally) add(r *record) {
	key := usageKey{accountID: r.AccountID, product: r.Product, keyID: r.KeyID, item: r.Item, outcome: r.Outcome, day: r.RequestID.Micros / microsPerDay}
	sum := t[key]
	if sum == nil {
		sum = new(usageSum)
		t[key] = sum
	}
	if !r.supplement {
		sum.calls++
	}
	sum.credits, sum.granted = sum.credits+r.Price.Credits, sum.granted+r.granted
	sum.lastMicros = max(sum.lastMicros, r.RequestID.Micros)
}

// tallied is a table of a tally's rows, with the columns of ledger.usage. It takes
// the parameters $2 to $10, which [tally.args] supplies.
const tallied = `(
	SELECT account_id::shared.id, (last_at AT TIME ZONE 'UTC')::date AS day, product::shared.id, key_id::shared.id,
		outcome::shared.id, item::shared.id, calls, credits, granted, last_at
	FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::bigint[], $8::bigint[], $9::bigint[], $10::timestamptz[])
		AS t (account_id, product, key_id, outcome, item, calls, credits, granted, last_at)
)`

// args returns the parameters of a statement that reads [tallied]: the shard, the
// tally, and from $11 on any more.
func (t tally) args(shard int, more ...any) []any {
	return append(t.argsOf(maps.Keys(t), shard), more...)
}

// argsOf is [tally.args] for some of the rows.
func (t tally) argsOf(keys iter.Seq[usageKey], shard int) []any {
	var (
		accountIDs, products, keyIDs, outcomes, items []string
		calls, credits, granted                       []int64
		lastAt                                        []time.Time
	)
	for key := range keys {
		sum := t[key]
		accountIDs, products, keyIDs = append(accountIDs, key.accountID), append(products, key.product), append(keyIDs, key.keyID)
		outcomes, items = append(outcomes, string(key.outcome)), append(items, key.item)
		calls, credits, granted = append(calls, sum.calls), append(credits, sum.credits), append(granted, sum.granted)
		lastAt = append(lastAt, time.UnixMicro(sum.lastMicros))
	}
	return []any{shard, accountIDs, products, keyIDs, outcomes, items, calls, credits, granted, lastAt}
}
