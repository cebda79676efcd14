package platform

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

const answerRetention = 24 * time.Hour

// markerRule says which values of Idempotency-Key an operation takes.
type markerRule struct {
	minLength, maxLength int
	optional             bool
}

var (
	signupMarker   = markerRule{minLength: 8, maxLength: 128}
	requiredMarker = markerRule{minLength: 1, maxLength: 255}
	optionalMarker = markerRule{minLength: 1, maxLength: 255, optional: true}
)

// parse returns the marker in a header's value, which may be quoted.
func (r markerRule) parse(value string) (string, error) {
	marker := strings.TrimSpace(value)
	if marker == "" && r.optional {
		return "", nil
	}
	if len(marker) >= 2 && marker[0] == '"' && marker[len(marker)-1] == '"' {
		marker = marker[1 : len(marker)-1]
	}
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if len(marker) < r.minLength || len(marker) > r.maxLength || strings.ContainsFunc(marker, unprintable) {
		return "", envelope.Invalid("Send an Idempotency-Key of %d to %d ASCII characters. A new random UUID is best.", r.minLength, r.maxLength)
	}
	return marker, nil
}

// attempt identifies one request across its retries.
type attempt struct {
	// accountID and operation are the marker's scope.
	accountID, operation string
	// marker is empty for a request that cannot be replayed.
	marker string
	// request is the parsed parameters, which a retry must repeat.
	request []string
	// retention is how long the answer is kept, if longer than answerRetention.
	retention time.Duration
}

var errMarkerReused = envelope.Invalid("This Idempotency-Key was used with a different request. Repeat that request exactly, or send a new key.")

// once runs work in a transaction and stores its answer in the same one, unless
// the attempt has an answer already. A concurrent repeat waits on the stored row
// for the winner. Failures are not stored.
//
// An answer can hold a key, so it is sealed under the marker and the server's
// secret together: neither a dump nor the server alone can read it.
func once[T any](ctx context.Context, c *Core, a attempt, work func(*postgres.Tx) (T, error)) (answer T, replayed bool, err error) {
	err = postgres.InTx(ctx, c.pool, func(tx *postgres.Tx) (err error) {
		if a.marker == "" {
			answer, err = work(tx)
			return err
		}
		secret := c.ring.Idempotency.Derive(a.accountID, a.operation, a.marker)
		hash, seal, fingerprint := secret.Derive("hash"), secret.Derive("seal"), secret.Derive("request").Derive(a.request...)

		// The update is a write even on a replay, whose commit so waits for the standby.
		var storedFingerprint, sealed []byte
		now := c.now()
		err = tx.QueryRow(ctx, `
			INSERT INTO platform.idempotent_answers AS a (account_id, key_hash, fingerprint, expires_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (account_id, key_hash) DO UPDATE SET
				fingerprint = CASE WHEN a.expires_at > $5 THEN a.fingerprint ELSE $3 END,
				sealed      = CASE WHEN a.expires_at > $5 THEN a.sealed END,
				expires_at  = CASE WHEN a.expires_at > $5 THEN a.expires_at ELSE $4 END
			RETURNING fingerprint, sealed`,
			a.accountID, hash[:], fingerprint[:], now.Add(max(a.retention, answerRetention)), now).Scan(&storedFingerprint, &sealed)
		switch {
		case err != nil:
			return err
		case !bytes.Equal(storedFingerprint, fingerprint[:]):
			return errMarkerReused
		case sealed != nil:
			replayed = true
			plain, err := seal.Open(sealed)
			return errors.Join(err, json.Unmarshal(plain, &answer))
		}

		if answer, err = work(tx); err != nil {
			return err
		}
		plain, err := json.Marshal(answer)
		tx.Queue(`UPDATE platform.idempotent_answers SET sealed = $3 WHERE account_id = $1 AND key_hash = $2`, a.accountID, hash[:], seal.Seal(plain))
		return err
	})
	return answer, replayed, err
}
