package board

import (
	"context"
	"time"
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

// slots bounds how many do something at once.
type slots chan struct{}

func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) release() { <-s }

// admit takes an admission slot and starts the request's deadline; done ends
// both. Operations call it once their input has arrived and finish before their
// answer is sent, so a slow connection never holds a slot. A caller who hangs up
// does not cancel the work, which would cost a database connection.
func (b *Board) admit(ctx context.Context) (_ context.Context, done func(), _ error) {
	if !b.admitted.take() {
		return nil, nil, refuse(unavailable, "The board is serving %d requests already. Retry shortly.", maxConcurrent)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	return ctx, func() { cancel(); b.admitted.release() }, nil
}
