// Package spool writes a server's output in the background, so that a reader who
// is slow, stuck or gone holds up no call. What does not fit in memory meanwhile is
// dropped and counted.
package spool

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// pause lets lines gather, because a write for each request would cost more
	// than checking its key does.
	pause = 50 * time.Millisecond
	// maxBytes is about a second of the busiest request log.
	maxBytes     = 8 << 20
	flushTimeout = time.Second
)

var droppedLines = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "forum_log_dropped_lines_total", Help: "Lines of output that were lost because nobody was reading them.",
}, []string{"stream"})

// Writer never blocks and never fails. It keeps or drops each Write whole, and is
// safe for concurrent use.
type Writer struct {
	out     io.Writer
	dropped prometheus.Counter

	mu      sync.Mutex
	waiting []byte
	// drained is nil unless a goroutine is writing, which closes it when it ends.
	drained chan struct{}
}

// New returns a writer to out. The stream's name labels its metric.
func New(stream string, out io.Writer) *Writer {
	return &Writer{out: out, dropped: droppedLines.WithLabelValues(stream)}
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting)+len(p) > maxBytes {
		w.drop(p)
		return len(p), nil
	}
	w.waiting = append(w.waiting, p...)
	if w.drained == nil {
		w.drained = make(chan struct{})
		go w.drain()
	}
	return len(p), nil
}

func (w *Writer) drain() {
	var lines []byte
	for {
		w.mu.Lock()
		if len(w.waiting) == 0 {
			close(w.drained)
			w.drained = nil
			w.mu.Unlock()
			return
		}
		lines, w.waiting = w.waiting, lines[:0]
		w.mu.Unlock()

		n, _ := w.out.Write(lines) // A log that fails has only the metric to say so.
		w.drop(lines[n:])
		time.Sleep(pause)
	}
}

func (w *Writer) drop(lines []byte) { w.dropped.Add(float64(bytes.Count(lines, []byte("\n")))) }

// Flush waits until all has been written, but for a second at most.
func (w *Writer) Flush() {
	w.mu.Lock()
	drained := w.drained
	w.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(flushTimeout):
		}
	}
}
