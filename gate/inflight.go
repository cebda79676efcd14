package gate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
)

const (
	// recheckEvery is how often the keys of long calls are looked up again.
	recheckEvery = time.Second
	// afterCut is how long a stream that has been cut is still read for its price. That is
	// enough for one which was only being held back by its caller, in the hope of a cut.
	afterCut = 2 * time.Second
)

// inFlight is the proxied calls that have not ended.
type inFlight struct {
	mu    sync.Mutex
	calls map[*exchange]struct{}
	// afterCut is the constant, except in tests.
	afterCut time.Duration
}

func (f *inFlight) add(x *exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[x] = struct{}{}
}

func (f *inFlight) remove(x *exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.calls, x)
}

// each calls visit under the lock, so a call's connection is still its own. It
// returns how many calls there are.
func (f *inFlight) each(visit func(*exchange)) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for x := range f.calls {
		visit(x)
	}
	return len(f.calls)
}

// cutBlocked ends the calls of keys and accounts that have been blocked since they
// began. A key that has only been revoked, as by a rotation, may finish what has an end.
func (g *Gate) cutBlocked(ctx context.Context) error {
	keyIDs := map[string]bool{}
	g.inFlight.each(func(x *exchange) {
		if x.key != nil && time.Since(x.began) > recheckEvery/2 {
			keyIDs[x.key.KeyID] = true
		}
	})
	if len(keyIDs) == 0 {
		return nil
	}
	keys, err := entitlement.Records(ctx, g.pool, slices.Collect(maps.Keys(keyIDs))...)
	g.inFlight.each(func(x *exchange) {
		if x.key == nil {
			return
		}
		if key := keys[x.key.KeyID]; key != nil && (key.Blocked || key.State == entitlement.Blocked) {
			x.cut(envelope.From(entitlement.BlockedError(g.Links.Support)), g.inFlight.afterCut)
		} else if key != nil && key.State == entitlement.Revoked {
			x.stopListening()
		}
	})
	return err
}

// CutCalls ends the calls that are in flight, and returns when they have been
// charged or ctx has ended. A node that stops calls it before it closes its
// connections, which would look as if the callers had left.
func (g *Gate) CutCalls(ctx context.Context) {
	stopping := envelope.Busy("The node is stopping. The call was not charged.", nil)
	for g.inFlight.each(func(x *exchange) { x.cut(stopping, g.inFlight.afterCut) }) > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// cut ends the call from outside, and may be repeated. If nothing has been passed on
// yet, the caller gets the refusal.
func (x *exchange) cut(refusal *envelope.Error, readOnFor time.Duration) {
	defer x.caller.interrupt()
	if x.wasCut.Swap(true) {
		return
	}
	var cause error = refusal
	if x.request.Context().Err() != nil && x.caller.released.Load() {
		cause = errGaveUp
	} else {
		x.cutOff.Store(true)
	}
	if x.readsOn.Load() {
		time.AfterFunc(readOnFor, func() { x.abort(cause) })
	} else {
		x.abort(cause)
	}
}
