package ledger_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/ledger"
)

// concurrently runs work n times at once, and counts how often it says true.
func concurrently(n int, work func(i int) bool) int {
	var (
		workers sync.WaitGroup
		count   atomic.Int64
	)
	for i := range n {
		workers.Go(func() {
			if work(i) {
				count.Add(1)
			}
		})
	}
	workers.Wait()
	return int(count.Load())
}

func TestTakeNeverOverspendsOnManyNodes(t *testing.T) {
	b := newBook(t)
	accounts := []string{b.open(100), b.open(100), b.open(100)}
	tills := []*ledger.Till{b.till, ledger.NewTill(b.pool, b.clock.Now)}
	booked := concurrently(600, func(i int) bool {
		receipt, err := tills[i%2].Take(charge(accounts[i%3], 3))
		return assert.NoError(t, err) && receipt.Verdict == ledger.Booked
	})
	assert.Equal(t, 99, booked)
	for _, account := range accounts {
		assert.EqualValues(t, 1, b.balance(account).Remaining)
	}
}

// Holds and takes race for the last credits: all are spent, and no more.
func TestOneNodeSpendsExactlyTheBalance(t *testing.T) {
	b := newBook(t)
	for round := range 30 {
		account := b.open(40)
		served := concurrently(40+round%2*100, func(i int) bool {
			if i%3 == 0 {
				receipt, err := b.till.Take(charge(account, 1))
				return assert.NoError(t, err) && receipt.Verdict == ledger.Booked
			}
			hold, _, err := b.till.Hold(account, 1, 1)
			if !assert.NoError(t, err) || hold == nil {
				return false
			}
			_, err = hold.Settle(charge(account, 1))
			return assert.NoError(t, err)
		})
		require.Equal(t, 40, served)
		require.Zero(t, b.balance(account).Remaining)
	}
}

func TestHoldsCountUntilTheyEnd(t *testing.T) {
	b := newBook(t)
	account := b.open(10)
	hold := func(need, credits int64) *ledger.Hold {
		h, _, err := b.till.Hold(account, need, credits)
		require.NoError(t, err)
		return h
	}
	stream := hold(1, 50)
	require.NotNil(t, stream, "something is left")
	_, err := stream.Draw(charge(account, 1))
	require.NoError(t, err)
	assert.Nil(t, hold(1, 50))
	receipt, err := b.till.Take(charge(account, 1))
	require.NoError(t, err)
	assert.Equal(t, ledger.Refused, receipt.Verdict)

	stream.Release()
	stream.Release()
	assert.Nil(t, hold(10, 10))
	require.NoError(t, b.fund(account, apitypes.Bought, 1, "payment"))
	assert.NotNil(t, hold(10, 10), "a refusal is never given from memory")
}

func TestSpendElsewhereIsSoonSeen(t *testing.T) {
	b := newBook(t)
	account, other := b.open(10), ledger.NewTill(b.pool, b.clock.Now)
	_, _, err := other.Hold(account, 1, 0)
	require.NoError(t, err)
	b.spend(account, 10)
	b.clock.Advance(time.Second)
	_, receipt, err := other.Hold(account, 1, 0)
	require.NoError(t, err)
	assert.Equal(t, ledger.Refused, receipt.Verdict)
}

func TestOneBadChargeFailsAlone(t *testing.T) {
	b := newBook(t)
	account := b.open(100)
	failed := concurrently(50, func(i int) bool {
		c := charge(account, 1)
		if i%10 == 0 {
			c.AccountID = "unopened"
		}
		_, err := b.till.Take(c)
		return err != nil
	})
	assert.Equal(t, 5, failed)
	assert.EqualValues(t, 55, b.balance(account).Remaining)
}

func TestEventIsChargedOnceForADay(t *testing.T) {
	b := newBook(t)
	event := charge(b.open(100), 7)
	event.EventID = "e"
	book := func(int) bool {
		receipt, err := b.till.Take(event)
		return assert.NoError(t, err) && assert.EqualValues(t, 7, receipt.Credits) && receipt.Verdict == ledger.Booked
	}
	assert.Equal(t, 1, concurrently(30, book))

	accounts := []string{b.open(100), b.open(100), b.open(100)}
	assert.Equal(t, len(accounts), concurrently(30, func(i int) bool {
		other := event
		other.AccountID = accounts[i%len(accounts)]
		receipt, err := b.till.Take(other)
		return assert.NoError(t, err) && receipt.Verdict == ledger.Booked
	}), "each account has its own events")

	for _, step := range []struct {
		wait   time.Duration
		booked bool
	}{{24 * time.Hour, false}, {time.Second, true}} {
		b.clock.Advance(step.wait)
		require.NoError(t, b.ledger.Prune(t.Context(), b.pool, b.clock.Now()))
		assert.Equal(t, step.booked, book(0))
	}
}
