package ledger

import "context"

// CheckRoom looks for room in the first shard.
func (l *Ledger) CheckRoom(ctx context.Context) error { return checkRoom(ctx, l.pool, l.shards[0]) }

// ShardOf is shardOf.
func (l *Ledger) ShardOf(accountID string) int { return l.shardOf(accountID) }

// Overdue counts the holds that have been left for [Charger.Run] to settle.
func (c *Charger) Overdue() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for h := range c.holds {
		if h.overdue != nil {
			n++
		}
	}
	return n
}

// TakesCharges reports whether the account's shard does.
func (c *Charger) TakesCharges(accountID string) bool {
	return c.queueOf(accountID).health.isWritable()
}
