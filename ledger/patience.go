package ledger

import (
	"time"

	"forum.bot/forum/internal/batch"
)

// Patience is how long a [Charger] waits for trouble to pass.
type Patience struct {
	// A request waits so long for credits that other calls have reserved, and for a
	// balance that is locked.
	Held, Locked time.Duration
	// Batch bounds a batch with all its retries and splits.
	Batch time.Duration
	// Calm is how long trouble counts once writes succeed again.
	Calm time.Duration
}

// DefaultPatience is what a charger begins with.
func DefaultPatience() Patience {
	return Patience{Held: 2 * time.Second, Locked: 3 * time.Second, Batch: batch.Budget, Calm: 3 * time.Second}
}

// SetPatience may be called at any time, so a test can cut short just the wait that it is about.
func (c *Charger) SetPatience(p Patience) { c.patience.Store(&p) }
