package ledger_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

func (b *book) nodes(n int) (nodes []*ledger.Charger) {
	for range n {
		nodes = append(nodes, b.NewCharger(b.clock.Now))
	}
	return nodes
}

// charge reports whether a charge was accepted.
func (b *book) charge(node *ledger.Charger, accountID string, credits int64, event ledger.Event) bool {
	receipt, err := node.Charge(ledger.Request{Call: b.call(accountID, credits), Event: event})
	return assert.NoError(b.t, err) && receipt.Verdict == ledger.Accepted
}

// serve admits and settles a call, and reports whether it was admitted.
func (b *book) serve(node *ledger.Charger, call ledger.Call, quote ledger.Quote) bool {
	hold, _, err := node.Hold(call.Subject, quote)
	if !assert.NoError(b.t, err) || hold == nil {
		return false
	}
	defer hold.Release()
	_, err = hold.Settle(call)
	return assert.NoError(b.t, err)
}

func fixed(credits int64) ledger.Quote {
	return ledger.Quote{Need: credits, Reserve: credits, Fixed: true}
}

func TestChargesNeverOverspendOnManyNodes(t *testing.T) {
	b := newBook(t)
	accounts, nodes := []string{b.open(100), b.open(100), b.open(100)}, b.nodes(4)
	assert.Equal(t, 99, concurrently(600, func(i int) bool { return b.charge(nodes[i%4], accounts[i%3], 3, ledger.Event{}) }))
	for _, account := range accounts {
		assert.EqualValues(t, 1, b.balance(account).Remaining)
	}
}

// Holds and charges race for the last credits: all are spent, and no more.
func TestOneNodeSpendsExactlyTheBalance(t *testing.T) {
	b := newBook(t)
	for round := range 20 {
		account := b.open(200)
		served := concurrently(200+round%2*100, func(i int) bool {
			if i%3 == 0 {
				return b.charge(b.node, account, 1, ledger.Event{})
			}
			return b.serve(b.node, b.call(account, 1), fixed(1))
		})
		require.Equal(t, 200, served)
		require.Zero(t, b.balance(account).Remaining)
	}
}

func TestManyNodesGoBelowZeroByOneCallAtMost(t *testing.T) {
	b := newBook(t)
	nodes := b.nodes(3)
	for quote, want := range map[ledger.Quote]int64{{Need: 1, Reserve: 30, Least: 1}: -20, fixed(30): 10} {
		account := b.open(1000)
		concurrently(150, func(i int) bool { return b.serve(nodes[i%3], b.call(account, 30), quote) })
		assert.Equal(t, want, b.balance(account).Remaining)
	}
}

func TestReservedCreditsAreWaitedFor(t *testing.T) {
	b := newBook(t)
	account, quote := b.open(10), ledger.Quote{Need: 1, Reserve: 50, Least: 1}
	first := b.call(account, 4)
	hold, _, err := b.node.Hold(first.Subject, quote)
	require.NoError(t, err)
	assert.EqualValues(t, 50, b.balance(account).Reserved)

	other := setPatience(b.NewCharger(b.clock.Now), func(p *ledger.Patience) { p.Held = moment })
	receipt, err := other.Charge(ledger.Request{Call: b.call(account, 1)})
	require.NoError(t, err)
	assert.Equal(t, ledger.Receipt{Verdict: ledger.Held, Remaining: 10}, receipt)

	setPatience(other, func(p *ledger.Patience) { p.Held = patience })
	waited := make(chan bool)
	go func() { waited <- b.serve(other, b.call(account, 6), quote) }()
	_, err = hold.Settle(first)
	require.NoError(t, err)
	assert.True(t, <-waited)

	_, receipt, err = b.node.Hold(b.call(account, 1).Subject, quote)
	require.NoError(t, err)
	assert.Equal(t, ledger.Insufficient, receipt.Verdict)
	require.NoError(t, b.fund(account, apitypes.Bought, 1, "payment"))
	assert.True(t, b.serve(b.node, b.call(account, 1), fixed(1)), "a refusal is never given from memory")
}

func TestOnlyASmallFixedPriceIsHeldInMemory(t *testing.T) {
	b := newBook(t)
	account := b.open(640)
	for _, wantReserved := range []int64{0, 0, 5} {
		hold, _, err := b.node.Hold(b.call(account, 5).Subject, fixed(5))
		require.NoError(t, err)
		require.NotNil(t, hold)
		assert.Equal(t, wantReserved, b.balance(account).Reserved)
	}
	assert.False(t, b.charge(impatient(b.node), account, 626, ledger.Event{}))
	assert.True(t, b.charge(b.node, account, 625, ledger.Event{}))
}

func TestSpendElsewhereIsSoonSeen(t *testing.T) {
	b := newBook(t)
	account, other := b.open(10), b.NewCharger(b.clock.Now)
	check := func() ledger.Verdict {
		receipt, err := other.Charge(ledger.Request{Call: b.call(account, 1), Terms: ledger.Check})
		require.NoError(t, err)
		return receipt.Verdict
	}
	assert.Equal(t, ledger.Accepted, check())
	b.spend(account, 10)
	b.clock.Advance(time.Second)
	assert.Equal(t, ledger.Insufficient, check())
}

func TestTinyPricesAddUpExactlyOnManyNodes(t *testing.T) {
	b := newBook(t)
	account, nodes := b.open(1000), b.nodes(3)
	const calls, each = 2000, 123_457
	concurrently(calls, func(i int) bool {
		call := b.call(account, 0)
		call.Price = ledger.ExactPrice(each)
		return b.serve(nodes[i%3], call, ledger.Quote{})
	})
	balance := b.balance(account)
	assert.EqualValues(t, 1000*1_000_000-calls*each, balance.Remaining*1_000_000+balance.Change)
	var recorded int64
	for _, call := range b.calls(account, ledger.CallFilter{}, 500) {
		recorded += call.Credits
	}
	assert.Equal(t, 1000-balance.Remaining, recorded)
}

func TestOneBadChargeFailsAlone(t *testing.T) {
	b := newBook(t)
	account := b.open(100)
	failed := concurrently(50, func(i int) bool {
		c := b.call(account, 1)
		switch i % 10 {
		case 0:
			c.AccountID = "unopened"
		case 1:
			c.Item = "not \x00 text"
			_, err := b.node.Reserve(c.Subject, 1, time.Minute, ledger.Event{})
			return err != nil
		}
		_, err := b.node.Charge(ledger.Request{Call: c})
		return err != nil
	})
	assert.Equal(t, 10, failed)
	assert.EqualValues(t, 60, b.balance(account).Remaining)
}

func TestDebtHasABound(t *testing.T) {
	b := newBook(t)
	const most = 1_000_000_000_000
	account, nodes := b.open(0), b.nodes(2)
	booked := concurrently(1100, func(i int) bool {
		receipt, err := nodes[i%2].Charge(ledger.Request{Call: b.call(account, most), Terms: ledger.Owed})
		return assert.NoError(t, err) && receipt.Verdict == ledger.Accepted
	})
	assert.Equal(t, ledger.MaxDebt/most, booked)
}

func TestEventIsChargedOnceForADay(t *testing.T) {
	b := newBook(t)
	account, nodes, event := b.open(100), b.nodes(3), ledger.Event{ID: "e", Fingerprint: "7"}
	assert.Equal(t, 1, concurrently(30, func(i int) bool { return b.charge(nodes[i%3], account, 7, event) }))

	accounts := []string{b.open(100), b.open(100), b.open(100)}
	assert.Equal(t, len(accounts), concurrently(30, func(i int) bool { return b.charge(b.node, accounts[i%3], 7, event) }), "each account has its own events")

	b.clock.Advance(day)
	b.prune()
	assert.False(t, b.charge(b.node, account, 7, event))
	b.clock.Advance(time.Second)
	b.prune()
	assert.True(t, b.charge(b.node, account, 7, event))
}

func TestReservationIsSettledOnceOnManyNodes(t *testing.T) {
	b := newBook(t)
	account, nodes := b.open(1000), b.nodes(3)
	for range 20 {
		receipt, err := b.node.Reserve(b.call(account, 0).Subject, 10, time.Second, ledger.Event{})
		require.NoError(t, err)
		b.clock.Advance(time.Second)
		settled := concurrently(12, func(i int) bool {
			node := nodes[i%3]
			if i < 3 {
				return !assert.NoError(t, node.ExpireReservations(t.Context()))
			}
			r, err := node.FindReservation(receipt.ReservationID)
			require.NoError(t, err)
			settlement, err := node.Settle(r, b.call(account, 7), "7")
			return assert.NoError(t, err) && assert.EqualValues(t, 7, settlement.Credits) && settlement.Verdict == ledger.Accepted
		})
		require.Equal(t, 1, settled)
	}
	assert.Equal(t, apitypes.Balance{Granted: 1000, Remaining: 860}, b.balance(account).Balance)

	b.clock.Advance(day + time.Second)
	b.prune()
	assert.Zero(t, b.count(`SELECT count(*) FROM ledger.reservations`))
}

func TestALiveNodeKeepsItsHoldsAndADeadOnePaysTheLeast(t *testing.T) {
	b := newBook(t)
	account, dead := b.open(100), b.NewCharger(b.clock.Now)
	for _, node := range []*ledger.Charger{b.node, dead} {
		_, _, err := node.Hold(b.call(account, 0).Subject, ledger.Quote{Need: 1, Reserve: 30, Least: 2})
		require.NoError(t, err)
	}
	for range 5 {
		b.clock.Advance(45 * time.Second)
		require.NoError(t, b.node.KeepHolds(t.Context()))
		require.NoError(t, b.node.ExpireReservations(t.Context()))
	}
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: 98, Reserved: 30}, b.balance(account).Balance)
	calls := b.calls(account, ledger.CallFilter{}, 10)
	require.Len(t, calls, 1)
	assert.True(t, calls[0].Estimated)
}

func TestADeadNodesHoldPaysWhatItOwedAtItsLastRenewal(t *testing.T) {
	b := newBook(t)
	account, dying := b.open(100), b.NewCharger(b.clock.Now)
	for _, owed := range []int64{1, 12, 500} {
		hold, _, err := dying.Hold(b.call(account, 0).Subject, ledger.Quote{Need: 1, Reserve: 30, Least: 2})
		require.NoError(t, err)
		hold.RaiseLeast(owed)
	}
	b.clock.Advance(15 * time.Second)
	require.NoError(t, dying.KeepHolds(t.Context()))
	b.clock.Advance(2 * time.Minute)
	require.NoError(t, b.node.ExpireReservations(t.Context()))
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: 100 - 2 - 12 - 30}, b.balance(account).Balance)
}

func TestALockedBalanceHoldsUpNoOtherAccount(t *testing.T) {
	b := newBook(t)
	locked, others := b.open(100), make([]string, 12)
	for i := range others {
		others[i] = b.open(100)
	}
	b.spend(locked, 1)
	unlock := testdb.LockBalance(t, b.pool, locked)

	nodes := b.nodes(2)
	waitForLocks := func(d time.Duration) {
		for _, node := range nodes {
			setPatience(node, func(p *ledger.Patience) { p.Locked = d })
		}
	}
	waitForLocks(patience)
	var stuck sync.WaitGroup
	served := concurrently(96, func(i int) bool {
		if i%4 == 0 {
			stuck.Go(func() {
				_, err := nodes[i/4%2].Charge(ledger.Request{Call: b.call(locked, 1)})
				assert.Error(t, err)
			})
		}
		return b.charge(nodes[i%2], others[i%len(others)], 1, ledger.Event{})
	})
	assert.Equal(t, 96, served)
	waitForLocks(0)
	stuck.Wait()
	b.post()
	assert.Equal(t, 1, b.count(`SELECT count(*) FROM ledger.usage WHERE account_id = '`+locked+`'`), "posting does not wait either")

	waitForLocks(patience)
	waited := make(chan bool)
	go func() { waited <- b.charge(nodes[0], locked, 1, ledger.Event{}) }()
	unlock()
	assert.True(t, <-waited)
	assert.EqualValues(t, 98, b.balance(locked).Remaining)
}

func TestABatchThatComesLateIsRefused(t *testing.T) {
	b := newBook(t)
	account := b.open(100)
	replay := func() error {
		return b.exec(`SELECT ledger.commit_batch($1, $2, 1, NULL, ARRAY[$3], '{1}', '{0}', '{0}', '{0}', '{NULL}', NULL, NULL, NULL, NULL)`,
			b.ShardOf(account), b.count(`SELECT writer FROM ledger.writers`), account)
	}
	b.spend(account, 1)
	assert.ErrorContains(t, replay(), "daybook_pkey")
	b.spend(account, 1)
	b.post()
	assert.ErrorContains(t, replay(), "too late")

	require.NoError(t, b.exec(`UPDATE ledger.writers SET posted_at = now() - interval '2 hours'`))
	b.spend(account, 1)
	b.prune()
	assert.Equal(t, 1, b.count(`SELECT count(*) FROM ledger.writers`), "the node has begun a new series, and the old is forgotten")
	assert.EqualValues(t, 97, b.balance(account).Remaining)
}

// run keeps a node's upkeep going until the test ends.
func (b *book) run(node *ledger.Charger) {
	ctx, stop := context.WithCancel(b.t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		node.Run(ctx, slog.New(slog.DiscardHandler), callDays)
	}()
	b.t.Cleanup(func() {
		stop()
		<-stopped
	})
}

func TestASettlementIsRepeatedUntilItLands(t *testing.T) {
	b := newBook(t)
	node, link := b.linkedNode()
	call := b.call(b.open(100), 25)
	hold, _, err := node.Hold(call.Subject, ledger.Quote{Need: 1, Reserve: 30, Least: 1})
	require.NoError(t, err)

	setPatience(node, func(p *ledger.Patience) { p.Batch = moment })
	link.SetDown(true)
	b.run(node)
	settled := make(chan ledger.Receipt)
	go func() {
		receipt, err := hold.SettleDelivered(call)
		assert.NoError(t, err)
		settled <- receipt
	}()
	b.eventually(func() bool { return node.Overdue() == 1 && node.Ready() != nil })
	node.SetPatience(ledger.DefaultPatience())
	link.SetDown(false)
	assert.EqualValues(t, 25, (<-settled).Credits)
	assert.Equal(t, apitypes.Balance{Granted: 100, Remaining: 75}, b.balance(call.AccountID).Balance)
}

func TestNothingIsAdmittedThatCannotBeCharged(t *testing.T) {
	b := newBook(t)
	account := b.open(1_000_000)
	b.run(b.node)
	require.True(t, b.serve(b.node, b.call(account, 1), fixed(1)))

	writable := testdb.RefuseWrites(t, b.pool, "ledger.daybook")
	b.eventually(func() bool { return b.node.Ready() != nil })
	hold, _, err := b.node.Hold(b.call(account, 1).Subject, fixed(1))
	assert.ErrorIs(t, err, ledger.ErrUnwritable)
	assert.Nil(t, hold)

	setPatience(b.node, func(p *ledger.Patience) { p.Calm = moment })
	writable()
	// A node is ready as soon as one shard is, which need not be the account's.
	b.eventually(func() bool { return b.node.Ready() == nil && b.node.TakesCharges(account) })
	assert.True(t, b.serve(b.node, b.call(account, 1), fixed(1)))
}

func TestAReadOnlyDatabaseIsNoticedBeforeTheFirstCall(t *testing.T) {
	b := newBook(t)
	readOnly := b.through(b.pool.Config().ConnString() + "&default_transaction_read_only=on&target_session_attrs=primary")
	_, _, err := readOnly.node.Hold(b.call(b.open(1_000_000), 1).Subject, fixed(1))
	assert.ErrorContains(t, err, "read-only")
}

func TestLookingForRoomUsesTheDisk(t *testing.T) {
	b := newBook(t)
	require.NoError(t, b.CheckRoom(t.Context()))
	testdb.Configure(t, b.pool, `temp_file_limit = '900kB'`)
	cramped := b.through(b.pool.Config().ConnString())
	assert.ErrorContains(t, cramped.CheckRoom(t.Context()), "temp_file_limit")
}
