package slots

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// fill takes slots until it is refused, and returns how many and why.
func fill(p *Pool, caller Caller) (n int, err error) {
	for ; ; n++ {
		if err := p.Take(caller, 1); err != nil {
			return n, err
		}
	}
}

func TestPoolShares(t *testing.T) {
	type step struct {
		caller Caller
		gets   int
		then   error
	}
	free, paying := func(name string) Caller { return Caller{Name: name} }, func(name string) Caller { return Caller{name, true} }
	for name, c := range map[string]struct {
		pool  *Pool
		steps []step
	}{
		"the untrusted leave a quarter": {New(16, 0), []step{
			{free("a"), 6, ErrOverShare}, {free("b"), 6, ErrOverShare}, {free("c"), 0, ErrOverShare}, {paying("d"), 4, ErrFull},
		}},
		"a trusted caller gets half": {New(16, 0), []step{{paying("a"), 8, ErrOverShare}, {free("b"), 6, ErrOverShare}, {free("c"), 2, ErrFull}}},
		"a share that is given":      {New(16, 16), []step{{free("a"), 12, ErrOverShare}, {paying("b"), 4, ErrFull}}},
		"one slot":                   {New(1, 0), []step{{free("a"), 1, ErrOverShare}, {paying("b"), 0, ErrFull}}},
		"peers get half of the rest": {NewAnonymous(8), []step{
			{free("a"), 4, ErrOverShare}, {free("b"), 2, ErrOverShare}, {free("c"), 1, ErrOverShare}, {free("d"), 1, ErrOverShare}, {free("e"), 0, ErrFull},
		}},
	} {
		// The second round shows that releasing leaves nothing behind.
		for range 2 {
			for _, s := range c.steps {
				n, err := fill(c.pool, s.caller)
				assert.Equal(t, s.gets, n, name)
				assert.ErrorIs(t, err, s.then, name)
			}
			for _, s := range c.steps {
				c.pool.Release(s.caller, s.gets)
			}
			assert.Empty(t, c.pool.byCaller, name)
		}
	}
}

func TestPeersWhoKeepAskingEndUpEqual(t *testing.T) {
	p, held := NewAnonymous(1000), make([]int, 4)
	for range 20 {
		for i := range held {
			peer := Caller{Name: fmt.Sprint(i)}
			p.Release(peer, held[i])
			held[i], _ = fill(p, peer)
		}
	}
	assert.InDeltaSlice(t, []int{200, 200, 200, 200}, held, 1)
}
