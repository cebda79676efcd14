package ledger

import (
	"sync"
	"time"
)

const (
	// balanceLifetime is how long a balance is trusted to admit calls. Refusing
	// always asks the database, so only spend elsewhere can go unseen this long.
	balanceLifetime = 500 * time.Millisecond
	// A node holds in memory at most one part in so many of an account's free
	// credits, because other nodes cannot see what it holds.
	memoryShare = 64
	// contestedFor is how long an account that was found locked is not waited for.
	contestedFor = 5 * time.Second
	sweepEvery   = 2 * time.Second
)

// wallets is what one node knows of the accounts that it is serving in one shard.
// Balances arrive only through that shard's queue, so they arrive in order.
type wallets struct {
	now func() time.Time

	mu        sync.Mutex
	byAccount map[string]*wallet
	swept     time.Time
}

type wallet struct {
	// funds is the last that was heard, or ample. It is always a good guess, and
	// until trustedUntil it is good enough to admit a call.
	funds
	trustedUntil time.Time
	// held is the price of the calls that were admitted in memory and have not ended.
	held int64
	// contestedUntil is set while someone else keeps the balance locked.
	contestedUntil time.Time
}

// change runs work on an account's wallet, under the lock.
func (ws *wallets) change(accountID string, work func(*wallet)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byAccount[accountID]
	if w == nil {
		w = &wallet{funds: ample}
		ws.byAccount[accountID] = w
	}
	work(w)
}

// trusted returns an account's wallet, if that is fresh enough to admit a call.
func (ws *wallets) trusted(accountID string) (found wallet, ok bool) {
	now := ws.now()
	ws.change(accountID, func(w *wallet) { found = *w })
	return found, now.Before(found.trustedUntil)
}

// hold sets credits aside if they are a small part of a balance that is fresh.
func (ws *wallets) hold(accountID string, credits int64) (held bool) {
	now := ws.now()
	ws.change(accountID, func(w *wallet) {
		if held = now.Before(w.trustedUntil) && !now.Before(w.contestedUntil) && w.held+credits <= w.free()/memoryShare; held {
			w.held += credits
		}
	})
	return held
}

func (ws *wallets) release(accountID string, credits int64) {
	ws.change(accountID, func(w *wallet) { w.held -= credits })
}

// sweep forgets the accounts that have gone quiet.
func (ws *wallets) sweep(now time.Time) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if now.Sub(ws.swept) < sweepEvery {
		return
	}
	ws.swept = now
	for accountID, w := range ws.byAccount {
		if w.held == 0 && !now.Before(w.trustedUntil) && !now.Before(w.contestedUntil) {
			delete(ws.byAccount, accountID)
		}
	}
}
