package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

// failure is a kind of error from a round trip. All but the first prove that it
// was rolled back.
type failure int

const (
	// unknownFate is trouble with the connection or the server, and is worth a retry.
	unknownFate failure = iota
	// lockTimeout means that someone else kept a row too long.
	lockTimeout
	// lostRace means that another node wrote the same event or reservation first.
	lostRace
	// writerRetired means that the database no longer takes this writer's batches.
	writerRetired
	// badData would fail again, but perhaps for one request only.
	badData
	// unwritable means that the database takes no charges at all.
	unwritable
)

func classify(err error) failure {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || pgErr.SeverityUnlocalized != "ERROR" {
		return unknownFate
	}
	switch code := pgErr.Code; {
	case code == pgerrcode.LockNotAvailable, code == pgerrcode.DeadlockDetected:
		return lockTimeout
	case code == pgerrcode.UniqueViolation, code == pgerrcode.SerializationFailure:
		return lostRace
	case code == pgerrcode.ObjectNotInPrerequisiteState:
		return writerRetired
	case pgerrcode.IsDataException(code), pgerrcode.IsIntegrityConstraintViolation(code), pgerrcode.IsProgramLimitExceeded(code):
		return badData
	case code == pgerrcode.ReadOnlySQLTransaction, code == pgerrcode.DiskFull, pgerrcode.IsSyntaxErrororAccessRuleViolation(code):
		return unwritable
	}
	return unknownFate
}

func isDiskFull(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == pgerrcode.DiskFull
}

// newPause returns the growing waits between tries.
func newPause() backoff.ExponentialBackOff {
	return backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, MaxInterval: 200 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
