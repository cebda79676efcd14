package entitlement

import (
	"bytes"
	"strings"

	contracts "forum.bot/forum/contracts_vendor"
)

var (
	keyMark = []byte(contracts.Key.Prefix + "_")
	// A key's secret part lies between these offsets.
	secretStart = len(keyMark) + contracts.Key.PublicIDLength + 1
	secretEnd   = secretStart + contracts.Key.SecretLength
)

// ContainsKey reports whether text has a key in it, or any of a key's secret part.
func ContainsKey(text string) bool {
	return strings.Contains(text, contracts.Key.Prefix) && mask([]byte(text))
}

// mask overwrites the secret part of each key in data, as far as that is there, and
// reports whether it found any.
func mask(data []byte) (found bool) {
	for {
		at := bytes.Index(data, keyMark)
		if at < 0 {
			return found
		}
		key := data[at:min(at+secretEnd, len(data))]
		if len(key) > secretStart && base62Run(key[len(keyMark):]) == contracts.Key.PublicIDLength && key[secretStart-1] == '_' {
			secret := key[secretStart:]
			for i := range base62Run(secret) {
				secret[i], found = 'x', true
			}
		}
		data = data[at+len(keyMark):]
	}
}

func base62Run(data []byte) int { return len(data) - len(bytes.TrimLeft(data, contracts.Key.Alphabet)) }

// Masker makes the keys in a stream useless, and keeps its length. It holds nothing
// back, since a key can be recognised before its secret part begins.
type Masker struct {
	// tail is the end of what has passed, where a key may have begun.
	tail []byte
}

// Mask overwrites, in place, the secret parts in the next piece of the stream.
func (m *Masker) Mask(piece []byte) {
	if len(m.tail) > 0 {
		joint := append(m.tail, piece[:min(len(piece), secretEnd)]...) //nolint:gocritic // It only borrows the tail's spare room.
		mask(joint)
		copy(piece, joint[len(m.tail):])
	}
	mask(piece)
	m.tail = append(m.tail, piece[max(len(piece)-secretEnd, 0):]...)
	m.tail = m.tail[:copy(m.tail, m.tail[max(len(m.tail)-secretEnd, 0):])]
}
