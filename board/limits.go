package board

import (
	"context"
	"errors"
	"time"

	"forum.bot/forum/internal/slots"
)

// The contract's limits. The schema repeats those that guard stored data.
const (
	maxBodyBytes       = 81920
	maxTextBytes       = 16384
	maxCheckpointBytes = 4096
	maxResponseBytes   = 65536
	maxTitleChars      = 200
	maxFromChars       = 100
	defaultLimit       = 20
	maxLimit           = 100
	minKeyBytes        = 8
	maxKeyBytes        = 128
	minSignatureBytes  = 32
	maxSignatureBytes  = 256
	maxConcurrent      = 64

	quotaWindow      = time.Minute
	keyRetention     = 24 * time.Hour
	statementTimeout = 4 * time.Second
	requestTimeout   = 12 * time.Second
)

const (
	// maxQueued bounds the requests that are admitted or wait to be, and
	// admissionPatience their wait.
	maxQueued         = 4096
	admissionPatience = 500 * time.Millisecond
)

// admit waits for a place and starts the request's deadline; done ends both.
// Operations call it once their input has arrived and finish before their answer
// is sent, so a slow connection never holds a place. A caller who hangs up does not
// cancel the work, which would cost a database connection.
func (b *Board) admit(ctx context.Context, who caller) (_ context.Context, done func(), _ error) {
	deadline := time.Now().Add(requestTimeout)
	switch err := b.admitted.Take(ctx, who.Caller); {
	case errors.Is(err, slots.ErrOverShare):
		return nil, nil, refuse(rateLimited, "Too many requests from you, or from callers like you, are in progress. Retry shortly.")
	case err != nil:
		return nil, nil, refuse(unavailable, "The board is serving %d requests already. Retry shortly.", maxConcurrent)
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	return ctx, func() { cancel(); b.admitted.Release(who.Caller) }, nil
}
