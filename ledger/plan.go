package ledger

import (
	"cmp"
	"math"
	"slices"
	"time"

	"forum.bot/forum/internal/batch"
)

// request is an operation in a batch, with room for its receipt.
type request = batch.Call[*operation, Receipt]

// plan is one round trip to a shard: the writes that seem right from what the node
// knows, and the reads for all else.
type plan struct {
	// accepted has the requests that debits stand for, in the same order.
	accepted []*request
	debits   debits
	events   []eventRow
	openings []openingRow
	closings []closingRow
	parts    []*part
	// contested lists the accounts whose lock is not to be waited for.
	contested []string
	// empty says that the batch is to be committed even with no debit.
	empty bool

	// unsure has the requests that will be decided by what is read after the writes.
	unsure []*request

	// claimed keeps an event or a reservation from being written twice.
	claimed map[claim]bool
}

type claim struct {
	event         [16]byte
	reservationID string
}

// debits has, for each account, all that a batch does to its balance.
type debits struct {
	accountIDs                               []string
	credits, millionths, reserved, leastFree []int64
	records                                  [][]byte
	requests                                 [][]*request
}

func newDebits(most int) debits {
	numbers := func() []int64 { return make([]int64, 0, most) }
	return debits{make([]string, 0, most), numbers(), numbers(), numbers(), numbers(), make([][]byte, 0, most), make([][]*request, 0, most)}
}

func (d *debits) len() int { return len(d.accountIDs) }

// add takes the requests of one account.
func (d *debits) add(requests []*request, price Price, reserved, leastFree int64, records []byte) {
	d.accountIDs, d.records, d.requests = append(d.accountIDs, requests[0].In.accountID), append(d.records, records), append(d.requests, requests)
	d.credits, d.millionths = append(d.credits, price.Credits), append(d.millionths, price.Millionths)
	d.reserved, d.leastFree = append(d.reserved, reserved), append(d.leastFree, leastFree)
}

// These are the SQL types that ledger.commit_batch takes, field for field.
type (
	eventRow struct {
		AccountID            string
		Event                [16]byte
		Fingerprint, Credits int64
		ReservationID        string
		AcceptedAt           time.Time
	}
	openingRow struct {
		AccountID, ReservationID                        string
		Credits, LeastCredits                           int64
		EndsAt                                          time.Time
		RequestID, KeyID, Product, Item, PricingVersion string
	}
	closingRow struct {
		AccountID, ReservationID, Was, Becomes string
		SettledCredits, Fingerprint            int64
		EndsAt                                 time.Time
	}
)

func (p *plan) writes() bool { return p.debits.len() > 0 || p.empty }

// newPlan decides requests on the wallets' word. It sorts them.
func newPlan(requests []*request, wallets *wallets, now time.Time) *plan {
	// Requests that wait together may be decided in any order. Settlements go first,
	// since they free credits; and as only they have fractions, the slack of what
	// follows them does not depend on the account's change.
	rank := func(op *operation) int {
		if op.action == settle {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(requests, func(a, b *request) int {
		if a.In.accountID != b.In.accountID {
			return cmp.Compare(a.In.accountID, b.In.accountID)
		}
		return rank(a.In) - rank(b.In)
	})

	p := &plan{accepted: make([]*request, 0, len(requests)), debits: newDebits(len(requests))}
	for len(requests) > 0 {
		accountID, n := requests[0].In.accountID, 1
		for n < len(requests) && requests[n].In.accountID == accountID {
			n++
		}
		var known wallet
		wallets.change(accountID, func(w *wallet) {
			// No call may be admitted in memory on credits that this batch is about to take.
			if slices.ContainsFunc(requests[:n], takesFreeCredits) {
				w.trustedUntil = time.Time{}
			}
			known = *w
		})
		p.addAccount(requests[:n], known, now)
		requests = requests[n:]
	}
	return p
}

func takesFreeCredits(r *request) bool { return r.In.action != check && r.In.need > 0 }

func (p *plan) addAccount(requests []*request, known wallet, now time.Time) {
	var (
		first    = len(p.accepted)
		records  pageWriter
		total    Price
		reserved int64
		slack    int64 = math.MaxInt64
		before         = known.remaining
	)
	for _, r := range requests {
		op := r.In
		if op.action == probe {
			p.empty = true
			continue
		}
		verdict, ownSlack := op.decide(known.funds, known.held)
		if op.action == check || op.unsure || verdict != Accepted || !p.claim(op) {
			p.unsure = append(p.unsure, r)
			continue
		}
		if op.action == seal {
			p.partOf(op.bundle, now).row.Sealed, p.empty = true, true
			continue
		}
		p.accepted, slack = append(p.accepted, r), min(slack, ownSlack)
		total, reserved = total.plus(op.price()), reserved+op.reserves()
		receipt := op.apply(&known.funds)
		p.addRows(op, receipt, now)
		if op.bundle != nil {
			p.partOf(op.bundle, now).add(op, p.debits.len()+1, receipt.Credits, before-receipt.Remaining)
		}
		if op.call != nil {
			entry := record{Call: *op.call, supplement: op.isSupplement()}
			entry.Price = op.price()
			records.add(&entry)
		}
	}
	accepted := p.accepted[first:]
	if len(accepted) == 0 {
		return
	}

	// Every decision holds for any balance that is short of the guess by at most the slack.
	accountID, leastFree := accepted[0].In.accountID, int64(nothing)
	if slack != math.MaxInt64 {
		leastFree = known.free() - slack
	}
	p.debits.add(accepted, total, reserved, leastFree, records.page)
	if now.Before(known.contestedUntil) {
		p.contested = append(p.contested, accountID)
	}
}

// claim reports whether op is the first in the plan with its event or its reservation,
// and is of the first attempt at its bundle.
func (p *plan) claim(op *operation) bool {
	if op.bundle != nil && slices.ContainsFunc(p.parts, func(other *part) bool { return other.of != op.bundle && other.of.key == op.bundle.key }) {
		return false
	}
	var c claim
	switch {
	case op.event != nil:
		c.event = op.event.key
	case op.action == settle:
		c.reservationID = op.reservation.ID
	default:
		return true
	}
	if p.claimed == nil {
		p.claimed = map[claim]bool{}
	}
	first := !p.claimed[c]
	p.claimed[c] = true
	return first
}

// addRows adds what an accepted operation writes besides its balance and its record.
func (p *plan) addRows(op *operation, receipt Receipt, now time.Time) {
	if e := op.event; e != nil {
		p.events = append(p.events, eventRow{
			AccountID: op.accountID, Event: e.key, Fingerprint: e.fingerprint,
			Credits: receipt.Credits, ReservationID: receipt.ReservationID, AcceptedAt: e.at,
		})
	}
	switch r := op.reservation; op.action {
	case reserve:
		p.openings = append(p.openings, openingRow{
			AccountID: r.AccountID, ReservationID: r.ID, Credits: r.Credits, LeastCredits: r.Least, EndsAt: r.endsAt,
			RequestID: r.RequestID.String(), KeyID: r.KeyID, Product: r.Product, Item: r.Item, PricingVersion: r.PricingVersion,
		})
	case settle:
		p.closings = append(p.closings, closingRow{
			AccountID: r.AccountID, ReservationID: r.ID, Was: string(r.state), Becomes: string(op.closing.state),
			SettledCredits: receipt.Credits, Fingerprint: op.closing.fingerprint, EndsAt: now,
		})
	}
}
