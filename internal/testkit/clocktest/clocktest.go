// Package clocktest gives tests a clock that stands still until it is moved.
package clocktest

import (
	"sync/atomic"
	"time"
)

// Clock is safe for concurrent use.
type Clock struct{ micros atomic.Int64 }

// New returns a clock that shows start.
func New(start time.Time) *Clock {
	var c Clock
	c.micros.Store(start.UnixMicro())
	return &c
}

// Now stands in for [time.Now].
func (c *Clock) Now() time.Time { return time.UnixMicro(c.micros.Load()).UTC() }

// Advance moves the clock forward.
func (c *Clock) Advance(d time.Duration) { c.micros.Add(d.Microseconds()) }
