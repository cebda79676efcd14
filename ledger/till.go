package ledger

import (
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/internal/batch"
)

// Till is where one node spends credits. Every charge is on disk before its
// method returns, and charges that wait at the same moment share a commit.
type Till struct {
	pool    *pgxpool.Pool
	now     func() time.Time
	queue   *batch.Queue[*item, Receipt]
	wallets wallets
}

// item is a charge, or a look at a balance, on its way through the queue.
type item struct {
	Charge
	// covered asks that the charge be refused unless the balance covers it.
	covered bool
	// floor is the least that the charge may leave.
	floor int64
	// hold is the one that a look asks for, or that a charge draws on.
	hold *Hold
	// need is what a look must find free.
	need int64
	// release is how much of its hold a charge gives up.
	release int64
}

type call = batch.Call[*item, Receipt]

func (i *item) looksOnly() bool { return i.Product == "" }

// NewTill returns the till for one node.
func NewTill(pool *pgxpool.Pool, now func() time.Time) *Till {
	t := &Till{pool: pool, now: now, wallets: wallets{now: now, byAccount: map[string]*wallet{}}}
	commit := batch.Commit(t.write)
	t.queue = batch.NewQueue("ledger", func(calls []call) {
		t.wallets.before(calls)
		commit(calls)
		t.wallets.after(calls)
	})
	return t
}

// Take charges ahead of the work. It is refused unless the balance covers it,
// as decided under the account's lock, so no number of nodes can overspend.
func (t *Till) Take(charge Charge) (Receipt, error) {
	return t.queue.Do(&item{Charge: charge, covered: charge.Credits > 0, floor: math.MinInt64})
}

// Book charges for work that has been done, even past zero.
func (t *Till) Book(charge Charge) (Receipt, error) {
	return t.queue.Do(&item{Charge: charge, floor: math.MinInt64})
}

// Hold sets credits aside on this node while a call is in flight.
type Hold struct {
	till      *Till
	accountID string
	credits   int64
}

// Hold sets credits aside if the balance, less what this node holds already, is
// at least need. Otherwise its verdict is Refused, which the database has
// confirmed. A hold of more than zero must end in Settle or Release.
func (t *Till) Hold(accountID string, need, credits int64) (*Hold, Receipt, error) {
	hold := &Hold{till: t, accountID: accountID, credits: credits}
	if remaining, ok := t.wallets.tryHold(hold, need); ok {
		return hold, Receipt{Remaining: remaining}, nil
	}
	receipt, err := t.queue.Do(&item{Charge: Charge{AccountID: accountID}, floor: math.MinInt64, hold: hold, need: need})
	if err != nil || receipt.Verdict == Refused {
		return nil, receipt, err
	}
	return hold, receipt, nil
}

// Draw books part of a call, and keeps holding the rest.
func (h *Hold) Draw(charge Charge) (Receipt, error) {
	return h.till.queue.Do(&item{Charge: charge, floor: math.MinInt64, hold: h, release: min(charge.Credits, h.credits)})
}

// Settle books the last of a call, and ends the hold in the same step.
func (h *Hold) Settle(charge Charge) (Receipt, error) {
	defer h.Release()
	return h.till.queue.Do(&item{Charge: charge, floor: math.MinInt64, hold: h, release: h.credits})
}

// Release ends the hold, if anything is left of it.
func (h *Hold) Release() {
	if h.credits > 0 {
		h.till.wallets.release(h)
	}
}
