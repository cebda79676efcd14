// Package chore repeats background work. A chore keeps its state in the
// database, so a run that fails or is killed is simply made up by the next.
package chore

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var runs = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "forum_chore_runs_total", Help: "Runs of background work, by outcome: ok or failed.",
}, []string{"chore", "outcome"})

// Chore is work that is done again and again.
type Chore struct {
	Name  string
	Every time.Duration
	// Timeout bounds one run.
	Timeout time.Duration
	Do      func(context.Context) error
}

// Run does the chore at once and then at its interval, until ctx ends. Of an
// unbroken series of failures it logs one a minute.
func (c Chore) Run(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(c.Every)
	defer ticker.Stop()
	succeeded, failed := runs.WithLabelValues(c.Name, "ok"), runs.WithLabelValues(c.Name, "failed")
	var logged time.Time
	for {
		runCtx, cancel := context.WithTimeout(ctx, c.Timeout)
		err := c.Do(runCtx)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			succeeded.Inc()
			logged = time.Time{}
		default:
			failed.Inc()
			if time.Since(logged) > time.Minute {
				logged = time.Now()
				log.ErrorContext(ctx, "chore failed", "chore", c.Name, "error", err)
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// RunAll runs the chores side by side, and returns when ctx has ended them all.
func RunAll(ctx context.Context, log *slog.Logger, chores ...Chore) {
	var running sync.WaitGroup
	for _, c := range chores {
		running.Go(func() { c.Run(ctx, log) })
	}
	running.Wait()
}
