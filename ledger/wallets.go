package ledger

import (
	"sync"
	"time"
)

const (
	// balanceLifetime is how long a balance is trusted to admit calls. Refusing
	// always asks the database, so only spend elsewhere can go unseen this long.
	balanceLifetime = 500 * time.Millisecond
	sweepEvery      = 2 * time.Second
)

// wallets is one node's view of the accounts that it is serving.
//
// Balances arrive only through the till's queue, so they arrive in order. A
// batch's new balances and its released holds are applied in one step, so no
// call is ever counted both as held and as charged.
type wallets struct {
	now func() time.Time

	mu        sync.Mutex
	byAccount map[string]*wallet
	swept     time.Time
}

type wallet struct {
	remaining, held int64
	trustedUntil    time.Time
}

// grant adds a hold if need is free. Needing nothing, a call is let in even
// below zero.
func (w *wallet) grant(hold *Hold, need int64) bool {
	if need > 0 && w.remaining-w.held < need {
		return false
	}
	w.held += hold.credits
	return true
}

func (ws *wallets) tryHold(hold *Hold, need int64) (remaining int64, ok bool) {
	now := ws.now()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byAccount[hold.accountID]
	if w == nil || !now.Before(w.trustedUntil) {
		return 0, false
	}
	return w.remaining, w.grant(hold, need)
}

func (ws *wallets) release(hold *Hold) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byAccount[hold.accountID].held -= hold.credits
	hold.credits = 0
}

// before keeps a batch's covered charges off the credits that are held, and new
// holds off the credits that those charges may take.
func (ws *wallets) before(calls []call) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	released := map[string]int64{}
	for _, c := range calls {
		switch item := c.In; {
		case item.release > 0:
			released[item.AccountID] += item.release
		case item.covered:
			w := ws.open(item.AccountID)
			item.floor = w.held - released[item.AccountID]
			w.trustedUntil = time.Time{}
		}
	}
}

// after applies a batch's results, and then decides the holds that it asked for.
func (ws *wallets) after(calls []call) {
	now := ws.now()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, c := range calls {
		w := ws.open(c.In.AccountID)
		w.remaining, w.trustedUntil = c.Out.Remaining, now.Add(balanceLifetime)
		if c.Err != nil {
			w.trustedUntil = time.Time{}
		}
		if c.In.release > 0 {
			w.held -= c.In.release
			c.In.hold.credits -= c.In.release
		}
	}
	for i := range calls {
		if c := &calls[i]; c.In.looksOnly() && c.Err == nil && !ws.open(c.In.AccountID).grant(c.In.hold, c.In.need) {
			c.Out.Verdict = Refused
		}
	}
	if now.Sub(ws.swept) > sweepEvery {
		ws.swept = now
		for accountID, w := range ws.byAccount {
			if w.held == 0 && !now.Before(w.trustedUntil) {
				delete(ws.byAccount, accountID)
			}
		}
	}
}

func (ws *wallets) open(accountID string) *wallet {
	w := ws.byAccount[accountID]
	if w == nil {
		w = new(wallet)
		ws.byAccount[accountID] = w
	}
	return w
}
