package slots

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinesAreServedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, first := NewQueue(1, NewAnonymous(100), time.Second), Caller{Name: "a"}
		require.NoError(t, q.Take(t.Context(), first))
		var served []string
		for _, request := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "c1"} {
			go func() {
				caller := Caller{Name: request[:1]}
				assert.NoError(t, q.Take(t.Context(), caller))
				served = append(served, request)
				q.Release(caller)
			}()
			synctest.Wait()
		}
		q.Release(first)
		synctest.Wait()
		assert.Equal(t, []string{"a1", "b1", "c1", "a2", "b2", "a3", "a4"}, served)
	})
}

func TestLoneCallerHasEveryPlaceAndThenWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, caller := NewQueue(64, NewAnonymous(130), time.Second), Caller{Name: "a"}
		start := time.Now()
		for range 64 {
			require.NoError(t, q.Take(t.Context(), caller))
		}
		gone, hangUp := context.WithCancel(t.Context())
		go func() { assert.ErrorIs(t, q.Take(gone, caller), ErrFull) }()
		synctest.Wait()
		assert.ErrorIs(t, q.Take(t.Context(), caller), ErrOverShare)
		hangUp()
		synctest.Wait()
		assert.Zero(t, time.Since(start))

		assert.ErrorIs(t, q.Take(t.Context(), caller), ErrFull)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

// Work and patience last whole seconds, so places come free just as waits end.
func TestNoPlaceIsLostOrGivenTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const places = 4
		q := NewQueue(places, NewAnonymous(1000), 3*time.Second)
		var inside, refused atomic.Int64
		var callers sync.WaitGroup
		for i := range 40 {
			callers.Go(func() {
				for caller := (Caller{Name: fmt.Sprint(i % 7)}); refused.Load() < 2000; {
					if q.Take(t.Context(), caller) != nil {
						refused.Add(1)
						continue
					}
					assert.LessOrEqual(t, inside.Add(1), int64(places))
					time.Sleep(time.Second)
					inside.Add(-1)
					q.Release(caller)
				}
			})
		}
		callers.Wait()
		assert.Equal(t, places, q.free)
		assert.Empty(t, q.lines)
		assert.Zero(t, q.room.taken)
	})
}
