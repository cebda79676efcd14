package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"forum.bot/forum/internal/batch"
)

// maxRounds is far more than racing other nodes takes. It keeps an account whose
// rows disagree from taking the batch's whole budget.
const maxRounds = 32

var (
	errLocked    = errors.New("another transaction keeps the account's rows locked")
	errUndecided = errors.New("the account changes faster than it can be read, or its books disagree")
	errNoAccount = errors.New("the account has no balance in its shard")
)

// queue is one node's way into one shard.
//
// A batch goes in rounds of one trip each. The node decides every request on what
// it last heard, and sends the writes with the conditions under which they are
// right. Those nearly always hold, and one round is all. Whatever is left is read
// from the database and decided again, so a refusal never rests on a guess, and no
// lock is held between trips.
type queue struct {
	batches *batch.Queue[*operation, Receipt]
	writer  writer
	wallets wallets
	health  health
	now     func() time.Time
}

func (l *Ledger) newQueue(shard int, now func() time.Time, patience *atomic.Pointer[Patience]) *queue {
	q := &queue{writer: writer{pool: l.pool, shard: shard}, wallets: wallets{now: now, byAccount: map[string]*wallet{}}, now: now}
	q.health.patience = patience
	q.batches = batch.NewQueue("ledger", func(calls []request) {
		requests := make([]*request, len(calls))
		for i := range calls {
			requests[i] = &calls[i]
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience.Load().Batch)
		defer cancel()
		q.serve(ctx, requests)
		q.wallets.sweep(now())
	})
	return q
}

// serve gives each request its receipt or its error.
func (q *queue) serve(ctx context.Context, pending []*request) {
	for pause, rounds := batch.NewPause(), 0; len(pending) > 0; {
		p := newPlan(pending, &q.wallets, q.now())
		result, err := q.writer.send(ctx, p)
		if err == nil {
			pending = append(q.concludeWrites(p, result), q.concludeReads(p, result.facts)...)
			if rounds++; rounds == maxRounds {
				fail(pending, errUndecided)
				return
			}
			continue
		}
		switch kind := classify(err); {
		case kind == lostRace:
			for _, r := range pending {
				r.In.unsure = true
			}
		case kind == writerRetired:
			q.writer.retire()
		case kind == lockTimeout && len(p.contested) < p.debits.len():
			q.contest(p)
		case kind == lockTimeout:
			// It is an event or a reservation, or all of a shard that is being moved.
			q.split(ctx, pending, errLocked)
			return
		case kind == badData:
			q.split(ctx, pending, err)
			return
		default:
			q.health.note(err)
			if kind == unwritable || errors.Is(err, errInDoubt) || !pause.Wait(ctx) {
				q.health.failed.mark()
				fail(pending, err)
				return
			}
		}
	}
}

// contest has a plan's accounts skipped if they are locked, since one of them is.
func (q *queue) contest(p *plan) {
	until := q.now().Add(contestedFor)
	for _, accountID := range p.debits.accountIDs {
		q.wallets.change(accountID, func(w *wallet) { w.contestedUntil = until })
	}
}

// split serves requests in halves, so that one which cannot be written fails alone.
func (q *queue) split(ctx context.Context, requests []*request, err error) {
	if half := len(requests) / 2; half > 0 {
		q.serve(ctx, requests[:half:half])
		q.serve(ctx, requests[half:])
	} else {
		fail(requests, err)
	}
}

func fail(requests []*request, err error) {
	for _, r := range requests {
		r.Err = fmt.Errorf("ledger: %w", err)
	}
}

// concludeWrites answers the requests that were committed, and returns those that
// need another round.
func (q *queue) concludeWrites(p *plan, result outcome) (again []*request) {
	if !p.writes() {
		return nil
	}
	q.health.wrote.mark()
	now := q.now()
	for _, part := range p.parts {
		part.of.next, part.of.sealed = part.row.Number+1, part.row.Sealed
	}
	// Each debit's index in the result, from 1.
	found := make([]int, p.debits.len())
	for i, place := range result.applied {
		found[place-1] = i + 1
	}
	for i, requests := range p.debits.requests {
		accountID := p.debits.accountIDs[i]
		switch at := found[i] - 1; {
		case at >= 0:
			f := funds{remaining: result.remaining[at], reserved: result.reserved[at], change: result.change[at]}
			for _, r := range requests {
				r.Out = r.In.apply(&f)
			}
			q.wallets.change(accountID, func(w *wallet) {
				w.funds, w.trustedUntil, w.contestedUntil = f, now.Add(balanceLifetime), time.Time{}
			})
		case slices.Contains(result.locked, accountID):
			q.wallets.change(accountID, func(w *wallet) { w.contestedUntil = now.Add(contestedFor) })
			fail(requests, errLocked)
		default:
			for _, r := range requests {
				r.In.unsure = true
			}
			again = append(again, requests...)
		}
	}
	return again
}

// concludeReads answers the requests that, by the facts, write nothing, and
// returns the others.
func (q *queue) concludeReads(p *plan, f *facts) (again []*request) {
	if f == nil {
		return p.unsure
	}
	if f.readOnly {
		q.health.stumbled.mark()
	}
	for b, parts := range f.parts {
		b.learn(parts)
	}
	trustedUntil := q.now().Add(balanceLifetime)
	for _, r := range p.unsure {
		op := r.In
		balance, exists := f.balances[op.accountID]
		if !exists {
			fail([]*request{r}, errNoAccount)
			continue
		}
		var known wallet
		q.wallets.change(op.accountID, func(w *wallet) {
			w.funds, w.trustedUntil = funds{remaining: balance.Remaining, reserved: balance.Reserved, change: balance.Change}, trustedUntil
			known = *w
		})
		f.inform(op)
		verdict, _ := op.decide(known.funds, known.held)
		if verdict == Accepted && op.action != check {
			again = append(again, r)
			continue
		}
		if op.earlier != nil {
			r.Out = op.earlier.receipt
		}
		r.Out.Verdict, r.Out.Remaining, r.Out.TopUpDue = verdict, known.remaining, verdict == Insufficient && balance.TopUpDue
	}
	return again
}
