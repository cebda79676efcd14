package ledger_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/testkit/proptest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

// attempt returns one sending of a bundle, which charges each of the accounts a price.
func (b *book) attempt(accounts []string, prices ...int64) []ledger.Request {
	id, requests := requestid.New(b.clock.Now()), make([]ledger.Request, len(accounts))
	for i, account := range accounts {
		requests[i].Call = b.call(account, prices[i%len(prices)])
		requests[i].RequestID = id.Sibling(i)
	}
	return requests
}

// outcomes returns what a caller learns of each request: its record and its figures, or
// that it was refused or failed.
func (b *book) outcomes(node *ledger.Charger, requests []ledger.Request, key ledger.Event) (all []string) {
	results, err := node.ChargeAll(requests, key)
	assert.NoError(b.t, err)
	for i, r := range results {
		switch {
		case r.Err != nil:
			all = append(all, "failed")
		case r.Verdict == ledger.Accepted:
			all = append(all, fmt.Sprint(requests[i].RequestID, " ", r.Credits, r.Remaining))
		case r.Verdict == ledger.Repeated:
			all = append(all, fmt.Sprint(r.RequestID, " ", r.Credits, r.Remaining))
		default:
			all = append(all, "refused")
		}
	}
	return all
}

// Attempts race on three nodes, one of which loses replies, and more follow a top-up.
func TestEveryAttemptAtABundleGetsOneAnswer(t *testing.T) {
	b := newBook(t)
	linked, link := b.linkedNode()
	nodes := append(b.nodes(2), linked)
	proptest.Check(t, func(t *rapid.T) {
		const opening = 6
		open := []string{b.open(opening), b.open(opening), b.open(opening)}
		accounts := rapid.SliceOfN(rapid.SampledFrom(open), 1, 12).Draw(t, "accounts")
		prices := rapid.SliceOfN(rapid.Int64Range(1, 4), 1, 3).Draw(t, "prices")
		key, answers := ledger.Event{ID: rand.Text(), Fingerprint: "same"}, make([][]string, rapid.IntRange(1, 5).Draw(t, "attempts"))
		link.LoseReplies(rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "lost"))
		concurrently(len(answers), func(i int) bool {
			answers[i] = b.outcomes(nodes[(i+2)%3], b.attempt(accounts, prices...), key)
			return true
		})
		for _, account := range open {
			require.NoError(t, b.fund(account, apitypes.Granted, 100, "more"))
		}
		want := b.outcomes(nodes[0], b.attempt(accounts, prices...), key)
		for _, answer := range answers {
			require.Equal(t, want, answer)
		}

		for _, account := range open {
			var spent, cheapestRefused int64 = 0, opening + 1
			for i, outcome := range want {
				switch price := prices[i%len(prices)]; {
				case accounts[i] != account:
				case outcome == "refused":
					cheapestRefused = min(cheapestRefused, price)
				default:
					spent += price
				}
			}
			require.Equal(t, spent, b.balance(account).Spent())
			require.LessOrEqual(t, spent, int64(opening))
			require.Greater(t, spent+cheapestRefused, int64(opening), "what could be paid was refused")
		}
	})
}

func TestABundleIsFinishedByItsRepeat(t *testing.T) {
	b := newBook(t)
	locked, free := b.open(10), b.open(10)
	accounts, key := []string{free, locked, free}, ledger.Event{ID: "key", Fingerprint: "same"}
	setPatience(b.node, func(p *ledger.Patience) { p.Locked = 0 })
	unlock := testdb.LockBalance(t, b.pool, locked)
	first := b.outcomes(b.node, b.attempt(accounts, 1), key)
	assert.Equal(t, 1, slices.Index(first, "failed"))
	unlock()

	second := b.outcomes(b.node, b.attempt(accounts, 1), key)
	assert.Equal(t, []string{first[0], first[2]}, []string{second[0], second[2]})
	assert.Equal(t, []int64{9, 8}, []int64{b.balance(locked).Remaining, b.balance(free).Remaining})
	assert.Contains(t, second[1], b.calls(locked, ledger.CallFilter{}, 2)[0].RequestID)

	_, err := b.node.ChargeAll(b.attempt(accounts, 2), ledger.Event{ID: "key", Fingerprint: "other"})
	assert.ErrorIs(t, err, ledger.ErrConflict)
	b.outcomes(b.node, b.attempt(accounts, 1), ledger.Event{})
	assert.EqualValues(t, 6, b.balance(free).Remaining, "without a key each attempt is new")

	b.clock.Advance(day)
	b.prune()
	assert.Equal(t, second, b.outcomes(b.node, b.attempt(accounts, 1), key))
	b.clock.Advance(day)
	b.prune()
	assert.Zero(t, b.count(`SELECT count(*) FROM ledger.bundle_parts`))
}
