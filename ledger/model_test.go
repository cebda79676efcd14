package ledger_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/testkit/proptest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

// model is one account, kept the plain way.
type model struct {
	granted, bought int64
	// The balance is the sum of the first two. Only bought credits go below zero.
	grantedLeft, boughtLeft, change int64
	causes                          map[string]bool
	events                          map[string]modelEvent
	reservations                    []*modelReservation
	// calls are in the order of their first charge.
	calls []*modelCall

	topUpThreshold int64
	topUpDue       bool
}

type modelCall struct {
	id               requestid.ID
	credits, granted int64
	// The refund is of what had been charged by then.
	refunded, refundedGranted int64
}

type modelEvent struct {
	fingerprint string
	receipt     ledger.Receipt
}

type modelReservation struct {
	subject        ledger.Subject
	credits, least int64
	endsAt         time.Time
	expired        bool

	// A product's reservation has an id, and is settled with some credits.
	id      string
	settled *int64
	// A gate's has a hold on one node, and is forgotten once it is settled.
	hold *ledger.Hold
}

func (r *modelReservation) isOpen() bool { return !r.expired && r.settled == nil }

func (m *model) remaining() int64 { return m.grantedLeft + m.boughtLeft }

func (m *model) reserved() (credits int64) {
	for _, r := range m.reservations {
		if r.isOpen() {
			credits += r.credits
		}
	}
	return credits
}

func (m *model) fund(provenance apitypes.Provenance, credits int64, cause string) (ok bool) {
	switch {
	case m.causes[cause], provenance == apitypes.Bought && m.bought+credits < 0:
		return false
	case provenance == apitypes.Bought:
		m.bought, m.boughtLeft = m.bought+credits, m.boughtLeft+credits
	default:
		m.granted, m.grantedLeft = m.granted+credits, m.grantedLeft+credits
	}
	m.causes[cause], m.topUpDue = true, m.topUpDue && m.remaining() < m.topUpThreshold
	return true
}

// spend charges an exact price, in millionths, and returns the whole credits that it took.
func (m *model) spend(s ledger.Subject, millionths int64) (credits int64) {
	for m.change < millionths {
		credits, m.change = credits+1, m.change+1_000_000
	}
	m.change -= millionths
	gift := min(credits, m.grantedLeft)
	m.grantedLeft, m.boughtLeft = m.grantedLeft-gift, m.boughtLeft-(credits-gift)
	m.topUpDue = m.topUpDue || credits > 0 && m.topUpThreshold > 0 && m.remaining() < m.topUpThreshold

	i := slices.IndexFunc(m.calls, func(c *modelCall) bool { return c.id == s.RequestID })
	if i < 0 {
		i, m.calls = len(m.calls), append(m.calls, &modelCall{id: s.RequestID})
	}
	m.calls[i].credits += credits
	m.calls[i].granted += gift
	return credits
}

// answer returns the receipt for a request that needs some credits. If it is to be
// accepted, accept does that.
func (m *model) answer(need int64, e ledger.Event, accept func() ledger.Receipt) (receipt ledger.Receipt) {
	earlier, seen := m.events[e.ID]
	switch {
	case seen && earlier.fingerprint == e.Fingerprint:
		receipt, receipt.Verdict = earlier.receipt, ledger.Repeated
	case seen:
		receipt, receipt.Verdict = earlier.receipt, ledger.Conflicting
	case need > 0 && m.remaining() < need:
		receipt.Verdict, receipt.TopUpDue = ledger.Insufficient, m.topUpDue
	case need > 0 && m.remaining()-m.reserved() < need:
		receipt.Verdict = ledger.Held
	default:
		receipt = accept()
		if receipt.Verdict = ledger.Accepted; e.ID != "" {
			m.events[e.ID] = modelEvent{e.Fingerprint, receipt}
		}
	}
	receipt.Remaining = m.remaining()
	return receipt
}

// history drives one account and its model through the same steps.
type history struct {
	*book
	nodes   []*ledger.Charger
	link    *testdb.Link
	account string
	model
}

// pick returns a node, and may have its next reply from the database get lost.
func (h *history) pick(t *rapid.T) *ledger.Charger {
	node := rapid.IntRange(0, len(h.nodes)-1).Draw(t, "node")
	if node == 0 && rapid.IntRange(0, 20).Draw(t, "fault") == 10 {
		h.link.LoseReplies(1)
	}
	return h.nodes[node]
}

func drawEvent(t *rapid.T, fingerprint string) ledger.Event {
	return ledger.Event{ID: rapid.SampledFrom([]string{"", "", "a", "b", "c"}).Draw(t, "event"), Fingerprint: fingerprint}
}

func wantReceipt(t *rapid.T, want, got ledger.Receipt, err error) {
	require.NoError(t, err)
	got.At = time.Time{}
	require.Equal(t, want, got)
}

func (h *history) funding(provenance apitypes.Provenance, sign int64) func(*rapid.T) {
	return func(t *rapid.T) {
		credits, cause := sign*rapid.Int64Range(1, 30).Draw(t, "credits"), fmt.Sprint(rapid.IntRange(0, 30).Draw(t, "cause"))
		require.Equal(t, h.model.fund(provenance, credits, cause), h.book.fund(h.account, provenance, credits, cause) == nil)
	}
}

func (h *history) meter(t *rapid.T) {
	call, served := h.call(h.account, rapid.Int64Range(0, 9).Draw(t, "credits")), rapid.Bool().Draw(t, "served")
	node, event := h.pick(t), drawEvent(t, fmt.Sprint(call.Price, served))
	request, need := ledger.Request{Call: call, Event: event}, call.Price.Credits
	if served {
		request.Terms, need = ledger.Owed, 0
	}
	got, err := node.Charge(request)
	wantReceipt(t, h.answer(need, event, func() ledger.Receipt {
		return ledger.Receipt{Credits: h.model.spend(call.Subject, call.Price.Credits*1_000_000)}
	}), got, err)
}

func (h *history) reserve(t *rapid.T) {
	r := &modelReservation{subject: h.call(h.account, 0).Subject, credits: rapid.Int64Range(1, 9).Draw(t, "credits"), endsAt: h.clock.Now().Add(10 * time.Minute)}
	event := drawEvent(t, fmt.Sprint("reserve ", r.credits))
	got, err := h.pick(t).Reserve(r.subject, r.credits, 10*time.Minute, event)
	wantReceipt(t, h.answer(r.credits, event, func() ledger.Receipt {
		r.id, h.reservations = got.ReservationID, append(h.reservations, r)
		return ledger.Receipt{Credits: r.credits, ReservationID: r.id}
	}), got, err)
}

func (h *history) hold(t *rapid.T) {
	r := &modelReservation{
		subject: h.call(h.account, 0).Subject, credits: rapid.Int64Range(2, 20).Draw(t, "reserve"), least: rapid.Int64Range(0, 2).Draw(t, "least"),
		endsAt: h.clock.Now().Add(time.Minute),
	}
	quote := ledger.Quote{Need: rapid.Int64Range(0, 2).Draw(t, "need"), Reserve: r.credits, Least: r.least}
	hold, got, err := h.pick(t).Hold(r.subject, quote)
	wantReceipt(t, h.answer(quote.Need, ledger.Event{}, func() ledger.Receipt {
		r.hold, h.reservations = hold, append(h.reservations, r)
		return ledger.Receipt{Credits: r.credits, ReservationID: got.ReservationID}
	}), got, err)
}

func (h *history) settle(t *rapid.T) {
	if len(h.reservations) == 0 {
		t.Skip("there is nothing to settle")
	}
	i := rapid.IntRange(0, len(h.reservations)-1).Draw(t, "reservation")
	if r := h.reservations[i]; r.hold == nil {
		h.settleByID(t, r)
	} else {
		h.reservations = slices.Delete(h.reservations, i, i+1)
		h.settleHold(t, r)
	}
}

func (h *history) settleByID(t *rapid.T, r *modelReservation) {
	found, err := h.nodes[rapid.IntRange(1, len(h.nodes)-1).Draw(t, "finder")].FindReservation(r.id)
	require.NoError(t, err)
	call := h.call(h.account, rapid.SampledFrom([]int64{0, 3, 12}).Draw(t, "credits"))
	got, err := h.pick(t).Settle(found, call, fmt.Sprint(call.Price))
	want := ledger.Receipt{Verdict: ledger.Conflicting}
	if r.settled == nil {
		want.Verdict, r.settled = ledger.Accepted, new(h.model.spend(call.Subject, call.Price.Credits*1_000_000))
	} else if *r.settled == call.Price.Credits {
		want.Verdict = ledger.Repeated
	}
	want.Credits, want.Remaining = *r.settled, h.remaining()
	wantReceipt(t, want, got, err)
}

func (h *history) settleHold(t *rapid.T, r *modelReservation) {
	millionths := rapid.Int64Range(0, 50).Draw(t, "price") * 123_457
	call := h.call(h.account, 0)
	call.Subject, call.Price = r.subject, ledger.ExactPrice(millionths)
	h.pick(t)
	got, err := r.hold.Settle(call)
	var paid int64
	if r.expired {
		paid = r.least
	}
	paid += h.model.spend(r.subject, max(millionths-paid*1_000_000, 0))
	wantReceipt(t, ledger.Receipt{Verdict: ledger.Accepted, Credits: paid, Remaining: h.remaining()}, got, err)
}

func (h *history) refundCall(t *rapid.T) {
	paid := slices.DeleteFunc(slices.Clone(h.model.calls), func(c *modelCall) bool { return c.credits == 0 })
	if len(paid) == 0 {
		t.Skip("there is nothing to refund")
	}
	call := paid[rapid.IntRange(0, len(paid)-1).Draw(t, "call")]
	require.Equal(t, call.refunded == 0, h.refund(call.id))
	if call.refunded == 0 {
		call.refunded, call.refundedGranted = call.credits, call.granted
		h.grantedLeft, h.boughtLeft = h.grantedLeft+call.granted, h.boughtLeft+call.credits-call.granted
		h.topUpDue = h.topUpDue && h.remaining() < h.topUpThreshold
	}
}

func (h *history) setTopUp(t *rapid.T) {
	h.topUpThreshold = rapid.SampledFrom([]int64{0, 5, 20}).Draw(t, "threshold")
	h.topUpDue = h.topUpThreshold > 0 && h.remaining() < h.topUpThreshold
	require.NoError(t, h.queue(func(tx *postgres.Tx) { h.SetTopUpThreshold(tx, h.account, h.topUpThreshold) }))
}

// wait lets time pass while no node renews its holds.
func (h *history) wait(t *rapid.T) {
	h.clock.Advance(rapid.SampledFrom([]time.Duration{time.Second, 40 * time.Second, 6 * time.Minute}).Draw(t, "wait"))
	require.NoError(t, h.nodes[1].ExpireReservations(h.t.Context()))
	for _, r := range h.reservations {
		if r.isOpen() && !h.clock.Now().Before(r.endsAt) {
			if r.expired = true; r.least > 0 {
				h.model.spend(r.subject, r.least*1_000_000)
			}
		}
	}
}

func (h *history) check(t *rapid.T) {
	require.Equal(t, ledger.Balance{
		Balance:   apitypes.Balance{Granted: h.granted, Bought: h.bought, Remaining: h.remaining(), Reserved: h.reserved()},
		AccountID: h.account, BoughtLeft: h.boughtLeft, Change: h.change, Threshold: 100, TopUpDue: h.topUpDue,
	}, h.balance(h.account))
}

func (h *history) checkRecords(t *rapid.T) {
	type charge struct{ credits, refunded int64 }
	var (
		want, got = map[string]charge{}, map[string]charge{}
		takings   ledger.Takings
	)
	for _, c := range h.model.calls {
		want[c.id.String()] = charge{c.credits, c.refunded}
		granted := c.granted - c.refundedGranted
		takings = takings.Plus(ledger.Takings{Calls: 1, Granted: granted, Bought: c.credits - c.refunded - granted, Refunded: c.refunded})
	}
	for _, c := range h.book.calls(h.account, ledger.CallFilter{}, 7) {
		got[c.RequestID] = charge{c.Credits, cmp.Or(c.Refund, new(apitypes.CallRefund)).Credits}
	}
	require.Equal(t, want, got)

	var calls, credits int64
	for _, u := range h.usage(h.account) {
		calls, credits = calls+u.Calls, credits+u.Credits
	}
	require.Equal(t, takings.Calls, calls)
	require.Equal(t, takings.Credits(), credits)
	require.Equal(t, h.balance(h.account).Spent(), credits)

	byAccount, err := h.TakingsFrom(h.t.Context(), []string{h.account}, time.Time{}, h.clock.Now().Add(day))
	require.NoError(t, err)
	require.Equal(t, takings, byAccount[h.account])
	due, err := h.TopUpsDue(h.t.Context())
	require.NoError(t, err)
	require.Equal(t, h.topUpDue, slices.Contains(due, h.account))
}

// Requests go through three nodes, each of which guesses from what it last heard,
// and one of which loses replies from the database. Each has its own query mode.
func TestLedgerAgreesWithItsModel(t *testing.T) {
	b := newBook(t)
	linked, link := b.linkedNode()
	inMode := func(mode string) *book {
		return b.through(b.pool.Config().ConnString() + "&default_query_exec_mode=" + mode)
	}
	books := []*book{b, inMode("exec"), inMode("simple_protocol")}
	nodes := []*ledger.Charger{impatient(linked), impatient(books[1].node), impatient(books[2].node)}

	proptest.Check(t, func(t *rapid.T) {
		b := books[rapid.IntRange(0, len(books)-1).Draw(t, "reader")]
		h := &history{book: b, nodes: nodes, link: link, account: b.open(0)}
		h.model = model{causes: map[string]bool{}, events: map[string]modelEvent{}}
		t.Repeat(map[string]func(*rapid.T){
			"grant": h.funding(apitypes.Granted, 1), "buy": h.funding(apitypes.Bought, 1), "reverse": h.funding(apitypes.Bought, -1),
			"refund": h.refundCall, "top up": h.setTopUp,
			"meter": h.meter, "reserve": h.reserve, "hold": h.hold, "settle": h.settle, "settle again": h.settle,
			"wait": h.wait, "post": func(*rapid.T) { b.post() },
			"": h.check,
		})
		h.checkRecords(t)
		// The next history finds earlier days closed.
		b.clock.Advance(time.Hour)
		b.prune()
	})
}
