package ledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/testkit/proptest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

// model is one account, kept the plain way.
type model struct {
	granted, bought, spent, calls int64
	causes                        map[string]bool
	events                        map[string]int64
}

func (m *model) remaining() int64 { return m.granted + m.bought - m.spent }

func (m *model) fund(provenance apitypes.Provenance, credits int64, cause string) (ok bool) {
	switch {
	case m.causes[cause], provenance == apitypes.Bought && m.bought+credits < 0:
		return false
	case provenance == apitypes.Bought:
		m.bought += credits
	default:
		m.granted += credits
	}
	m.causes[cause] = true
	return true
}

func (m *model) charge(c ledger.Charge, covered bool) ledger.Receipt {
	earlier, seen := m.events[c.EventID]
	switch {
	case seen && earlier == c.Credits:
		return ledger.Receipt{Verdict: ledger.Repeated, Credits: earlier, Remaining: m.remaining()}
	case seen:
		return ledger.Receipt{Verdict: ledger.Conflicting, Credits: earlier, Remaining: m.remaining()}
	case covered && c.Credits > 0 && c.Credits > m.remaining():
		return ledger.Receipt{Verdict: ledger.Refused, Remaining: m.remaining()}
	case c.EventID != "":
		m.events[c.EventID] = c.Credits
	}
	m.spent, m.calls = m.spent+c.Credits, m.calls+1
	return ledger.Receipt{Credits: c.Credits, Remaining: m.remaining()}
}

// The charges go through two nodes, one of which loses replies from the database.
func TestLedgerAgreesWithItsModel(t *testing.T) {
	b := newBook(t)
	link := testdb.NewLink(t, b.pool.Config().ConnString())
	tills := []*ledger.Till{b.till, ledger.NewTill(testdb.Open(t, link.URL), b.clock.Now)}

	proptest.Check(t, func(t *rapid.T) {
		account, m := b.open(0), &model{causes: map[string]bool{}, events: map[string]int64{}}
		fund := func(provenance apitypes.Provenance, sign int64) func(*rapid.T) {
			return func(t *rapid.T) {
				credits, cause := sign*rapid.Int64Range(1, 20).Draw(t, "credits"), fmt.Sprint(rapid.IntRange(0, 30).Draw(t, "cause"))
				require.Equal(t, m.fund(provenance, credits, cause), b.fund(account, provenance, credits, cause) == nil)
			}
		}
		spend := func(book func(*ledger.Till, ledger.Charge) (ledger.Receipt, error), covered bool) func(*rapid.T) {
			return func(t *rapid.T) {
				c := charge(account, rapid.Int64Range(0, 9).Draw(t, "credits"))
				c.EventID, c.Fingerprint = rapid.SampledFrom([]string{"", "", "a", "b", "c"}).Draw(t, "event"), fmt.Sprint(c.Credits)
				if rapid.IntRange(0, 40).Draw(t, "fault") == 20 {
					link.LoseReplies(1)
				}
				receipt, err := book(rapid.SampledFrom(tills).Draw(t, "node"), c)
				require.NoError(t, err)
				require.Equal(t, m.charge(c, covered), receipt)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"grant": fund(apitypes.Granted, 1), "buy": fund(apitypes.Bought, 1), "refund": fund(apitypes.Bought, -1),
			"take": spend((*ledger.Till).Take, true), "book": spend((*ledger.Till).Book, false),
			"post": func(*rapid.T) { b.post() },
			"wait": func(*rapid.T) { b.clock.Advance(5 * time.Hour) },
		})

		require.Equal(t, ledger.Balance{AccountID: account, Balance: apitypes.Balance{Granted: m.granted, Bought: m.bought, Remaining: m.remaining()}, LowMark: 100}, b.balance(account))
		usage, err := b.ledger.UsageSince(b.t.Context(), b.pool, account, time.Time{})
		require.NoError(t, err)
		for _, u := range usage {
			m.calls, m.spent = m.calls-u.Calls, m.spent-u.Credits
		}
		require.Zero(t, m.calls)
		require.Zero(t, m.spent)
	})
}
