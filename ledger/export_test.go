package ledger

// Impatient has a charger answer at once, where it would wait for reserved credits.
func (c *Charger) Impatient() *Charger {
	c.heldPatience = 0
	return c
}

// CheckRoom is checkRoom.
var CheckRoom = checkRoom
