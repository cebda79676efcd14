// Package slots bounds work in progress, and shares the bound out so that no one
// can take all of it.
//
// A [Pool] is for long work, and refuses at once past a share. Untrusted callers
// cost nothing to multiply, so together they hold at most three quarters of it. One
// caller holds at most half of what is open to it.
//
// A [Queue] is for short work. A caller who is alone may use all of it, and callers
// who compete take turns.
package slots

import (
	"cmp"
	"errors"
	"sync"
)

var (
	// ErrFull means that the pool has no room for anyone.
	ErrFull = errors.New("all slots are taken")
	// ErrOverShare means that the caller, or untrusted callers together, have had
	// their share.
	ErrOverShare = errors.New("the caller has its share of the slots")
)

// Caller is whoever a share belongs to, such as an account or a network address.
type Caller struct {
	Name    string
	Trusted bool
}

// Pool is a number of slots. It is safe for concurrent use.
type Pool struct {
	size, perCaller int
	// anonymous is set when callers have no standing to tell them apart by.
	anonymous bool

	mu               sync.Mutex
	taken, untrusted int
	byCaller         map[string]int
}

// New returns a pool of size slots. perCaller, unless it is 0, replaces the share
// of one caller.
func New(size, perCaller int) *Pool {
	return &Pool{size: size, perCaller: perCaller, byCaller: map[string]int{}}
}

// NewAnonymous returns a pool for callers who are only network addresses. What is
// open to each is what the others have left, so that a few cannot fill it together.
func NewAnonymous(size int) *Pool {
	return &Pool{size: size, anonymous: true, byCaller: map[string]int{}}
}

// Take gives a caller n slots, which it must [Pool.Release], or refuses at once.
func (p *Pool) Take(caller Caller, n int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	held, open := p.byCaller[caller.Name], p.size
	limitedTogether := !p.anonymous && !caller.Trusted
	if p.anonymous {
		open -= p.taken - held
	} else if limitedTogether {
		open = UntrustedShare(p.size)
	}
	switch {
	case held+n > cmp.Or(p.perCaller, max(open/2, 1)), limitedTogether && p.untrusted+n > open:
		return ErrOverShare
	case p.taken+n > p.size:
		return ErrFull
	}
	p.add(caller, n)
	return nil
}

// UntrustedShare is how much of a bound all untrusted callers may have together.
func UntrustedShare(bound int) int { return max(bound*3/4, 1) }

// Release gives back slots that the caller took.
func (p *Pool) Release(caller Caller, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(caller, -n)
}

func (p *Pool) add(caller Caller, n int) {
	p.taken += n
	if !caller.Trusted {
		p.untrusted += n
	}
	if p.byCaller[caller.Name] += n; p.byCaller[caller.Name] == 0 {
		delete(p.byCaller, caller.Name)
	}
}
