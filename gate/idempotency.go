package gate

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

var (
	idempotencyKeys = newHeaderSet("Idempotency-Key X-Idempotency-Key")
	// replayMarks are the headers in which upstreams say that they have answered from memory.
	replayMarks = []string{"Idempotency-Replayed", "Idempotent-Replayed", "X-Idempotency-Replayed", "X-Idempotent-Replayed"}
)

// ownIdempotencyKey returns the UUID that stands for an account's key. An upstream
// sees all accounts under one credential, and would give one another's answer.
func ownIdempotencyKey(accountID string, values []string) string {
	key := strings.Join(values, ", ")
	bare := strings.Trim(key, `"`)
	sum := sha256.Sum256([]byte(accountID + " " + bare))
	// Upstreams that check the form want version 4.
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	if bare != key {
		return `"` + uuid + `"`
	}
	return uuid
}

// restoreIdempotencyKeys has an upstream that echoes the key echo the caller's own.
func restoreIdempotencyKeys(header, asked http.Header) {
	for name := range idempotencyKeys.names {
		if header[name] != nil && asked[name] != nil {
			header[name] = asked[name]
		}
	}
}

// isReplay reports whether an upstream has repeated an answer that was paid for before.
func isReplay(header http.Header) bool {
	for _, name := range replayMarks {
		if values := header[name]; len(values) > 0 && strings.EqualFold(values[0], "true") {
			return true
		}
	}
	return false
}
