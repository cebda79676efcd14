package gate

import "forum.bot/forum/ledger"

// SetPatience is [ledger.Charger.SetPatience].
func (g *Gate) SetPatience(p ledger.Patience) { g.charger.SetPatience(p) }
