// Package periodic repeats background work. A task keeps its state in the
// database, so a run that fails or is killed is simply made up by the next.
package periodic

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The metric and the log call a task a chore, and alerts in use depend on that.
var runs = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "forum_chore_runs_total", Help: "Runs of background work, by outcome: ok or failed.",
}, []string{"chore", "outcome"})

// Task is work that is done again and again.
type Task struct {
	Name  string
	Every time.Duration
	// Timeout bounds one run.
	Timeout time.Duration
	Do      func(context.Context) error
}

// Run does the task at once and then at its interval, until ctx ends. Of an
// unbroken series of failures it logs one a minute.
func (t Task) Run(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(t.Every)
	defer ticker.Stop()
	succeeded, failed := runs.WithLabelValues(t.Name, "ok"), runs.WithLabelValues(t.Name, "failed")
	var logged time.Time
	for {
		runCtx, cancel := context.WithTimeout(ctx, t.Timeout)
		err := t.Do(runCtx)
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
				log.ErrorContext(ctx, "chore failed", "chore", t.Name, "error", err)
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// RunAll runs the tasks side by side, and returns when ctx has ended them all.
func RunAll(ctx context.Context, log *slog.Logger, tasks ...Task) {
	var running sync.WaitGroup
	for _, t := range tasks {
		running.Go(func() { t.Run(ctx, log) })
	}
	running.Wait()
}
