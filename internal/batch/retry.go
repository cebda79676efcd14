package batch

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// Budget bounds a batch with all its retries and splits.
	Budget = 7 * time.Second
	// AttemptTimeout gives up on a connection that has gone silent.
	AttemptTimeout = 5 * time.Second
)

// Pause is the growing wait between the tries of one piece of work.
type Pause struct{ backoff backoff.ExponentialBackOff }

// NewPause returns a pause whose first wait is a few milliseconds.
func NewPause() Pause {
	return Pause{backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, MaxInterval: 200 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5}}
}

// Wait reports whether the next wait passed before ctx ended.
func (p *Pause) Wait(ctx context.Context) bool {
	select {
	case <-time.After(p.backoff.NextBackOff()):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// ErrorCode returns the SQLSTATE of a statement that the server refused. It returns
// "" for trouble with the connection or the server, which leaves the outcome open.
func ErrorCode(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.SeverityUnlocalized == "ERROR" {
		return pgErr.Code
	}
	return ""
}

// IsBadData reports whether an [ErrorCode] would come again with the same data.
func IsBadData(code string) bool {
	return pgerrcode.IsDataException(code) || pgerrcode.IsIntegrityConstraintViolation(code) ||
		pgerrcode.IsProgramLimitExceeded(code) || pgerrcode.IsPLpgSQLError(code)
}
