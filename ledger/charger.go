package ledger

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"forum.bot/forum/internal/batch"
)

// maxOpened keeps Charger.opened to about 4 MB.
const maxOpened = 10_000

// Charger is where one node spends credits. Whatever it accepts is on disk before
// its method returns, and requests that wait at the same moment share a commit. An
// error leaves it open whether a request was accepted.
type Charger struct {
	ledger   *Ledger
	now      func() time.Time
	patience atomic.Pointer[Patience]
	// queues and finders have one for each shard, in the ledger's order.
	queues  []*queue
	finders []*batch.Queue[string, *Reservation]
	// opened has the latest of [Charger.Reserve], as they were made. Most are settled
	// soon and on the same node, which then need not read them back.
	opened *otter.Cache[string, *Reservation]

	mu sync.Mutex
	// holds has this node's reservations that have not been settled.
	holds map[*Hold]struct{}
}

// NewCharger returns the charger for one node, which must keep [Charger.Run] running.
func (l *Ledger) NewCharger(now func() time.Time) *Charger {
	c := &Charger{
		ledger: l, now: now, holds: map[*Hold]struct{}{},
		opened: otter.Must(&otter.Options[string, *Reservation]{MaximumSize: maxOpened}),
	}
	c.SetPatience(DefaultPatience())
	for _, shard := range l.shards {
		c.queues = append(c.queues, l.newQueue(shard, now, &c.patience))
		c.finders = append(c.finders, batch.NewReader("reservations", func(ctx context.Context, ids []string) (map[string]*Reservation, error) {
			found, err := l.queryReservations(ctx, selectReservations, shard, ids)
			if err == nil && len(found) < len(ids) {
				err = l.CheckLayout(ctx, l.pool)
			}
			return found, err
		}))
	}
	return c
}

func (c *Charger) queueOf(accountID string) *queue { return c.queues[c.ledger.placeOf(accountID)] }

// submit puts an operation through its queue. One that has to wait for a lock or
// for reserved credits does so out here, where it delays no one else.
func (c *Charger) submit(op *operation) (Receipt, error) {
	q, began := c.queueOf(op.accountID), time.Now()
	for pause := batch.NewPause(); ; {
		receipt, err := q.batches.Do(op)
		var patience time.Duration
		switch {
		case errors.Is(err, errLocked):
			patience = c.patience.Load().Locked
		case err == nil && receipt.Verdict == Held:
			patience = c.patience.Load().Held
		default:
			return receipt, err
		}
		if time.Since(began) > patience {
			return receipt, err
		}
		pause.Wait(context.Background())
	}
}

// Terms say what a [Request] asks for.
type Terms int

const (
	// Covered charges ahead of the work. It is refused unless the balance covers it, so
	// no number of nodes can overspend.
	Covered Terms = iota
	// Owed charges for work that has been done, even past zero. It is refused only at [MaxDebt].
	Owed
	// Check only says whether the price is free. It may accept on a balance that is
	// half a second old.
	Check
	// Recall only finds out whether the request has been accepted before. If not, its
	// verdict is [Accepted].
	Recall
)

// Request is a call to charge, at a price in whole credits.
type Request struct {
	Call
	Event Event
	Terms Terms
}

func (r *Request) operation() operation {
	op := operation{action: charge, accountID: r.AccountID, need: covered(r.Price.Credits), call: &r.Call}
	switch r.Terms {
	case Owed:
		op.need = owed(r.Price.Credits)
	case Check:
		op.action, op.call = check, nil
		return op
	case Recall:
		op.action, op.call, op.need = check, nil, nothing
	}
	op.event = r.Event.stored(&r.Subject)
	return op
}

// Charge decides a request.
func (c *Charger) Charge(r Request) (Receipt, error) {
	if receipt, ok := c.checkInMemory(&r); ok {
		return receipt, nil
	}
	// The queue gets a copy, so that a check that ends above allocates nothing.
	queued := r
	op := queued.operation()
	return c.submit(&op)
}

func (c *Charger) checkInMemory(r *Request) (_ Receipt, accepted bool) {
	if r.Terms != Check {
		return Receipt{}, false
	}
	w, fresh := c.queueOf(r.AccountID).wallets.trusted(r.AccountID)
	op := operation{need: covered(r.Price.Credits)}
	verdict, _ := op.decide(w.funds, w.held)
	return Receipt{Verdict: Accepted, Remaining: w.remaining}, fresh && verdict == Accepted
}

// Reserve sets credits aside for a time from the request, if the balance covers them.
// Any node can then [Charger.Settle] the reservation. If none does, it is released.
func (c *Charger) Reserve(s Subject, credits int64, lifetime time.Duration, e Event) (Receipt, error) {
	r := newReservation(s, credits, 0, s.RequestID.Time().Add(lifetime))
	receipt, err := c.submit(&operation{action: reserve, accountID: s.AccountID, need: covered(credits), reservation: r, event: e.stored(&s)})
	if err == nil && receipt.Verdict == Accepted {
		c.opened.Set(r.ID, r)
	}
	return receipt, err
}

// FindReservation returns a reservation, or nil if there is none with this id or
// it closed more than a day ago. Whether it is still open is for [Charger.Settle] to find out.
func (c *Charger) FindReservation(id string) (*Reservation, error) {
	if r, ok := c.opened.Invalidate(id); ok && c.now().Before(r.endsAt) {
		return r, nil
	}
	if !isReservationID(id) {
		return nil, nil
	}
	return c.finders[c.ledger.placeOfReservation(id)].Do(id)
}

// Settle charges the call that a reservation was for, in whole credits, and
// releases the reservation. The work has been done, so the call is [Owed], even if it
// costs more than was reserved or comes late. A repeat must have the same fingerprint.
func (c *Charger) Settle(r *Reservation, call Call, fingerprint string) (Receipt, error) {
	return c.submit(&operation{
		action: settle, accountID: r.AccountID, need: owed(call.Price.Credits), call: &call,
		reservation: r, closing: closing{state: settled, fingerprint: fingerprintOf(fingerprint)}, earlier: r.settlement,
	})
}
