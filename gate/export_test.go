package gate

import (
	"time"

	"forum.bot/forum/ledger"
)

// SetPatience is [ledger.Charger.SetPatience].
func (g *Gate) SetPatience(p ledger.Patience) { g.charger.SetPatience(p) }

// SetAfterCut changes how long a stream that has been cut is still read.
func (g *Gate) SetAfterCut(d time.Duration) {
	g.inFlight.mu.Lock()
	defer g.inFlight.mu.Unlock()
	g.inFlight.afterCut = d
}
