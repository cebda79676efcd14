package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// eventRetention is how long a repeated event is sure to be recognised.
const eventRetention = 24 * time.Hour

// Event makes a request safe to repeat. The zero value does not.
type Event struct {
	// ID is accepted once for each account and product.
	ID string
	// Fingerprint stands for the rest of the request, which a repeat must not change.
	Fingerprint string
}

// event is an Event as it is stored.
type event struct {
	key         [16]byte
	fingerprint int64
	at          time.Time
}

// stored returns nil for the zero Event.
func (e Event) stored(s *Subject) *event {
	if e.ID == "" {
		return nil
	}
	// Neither an account's id nor a product's has a space.
	key := sha256.Sum256([]byte(s.AccountID + " " + s.Product + " " + e.ID))
	return &event{key: [16]byte(key[:]), fingerprint: fingerprintOf(e.Fingerprint), at: s.RequestID.Time()}
}

func fingerprintOf(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
