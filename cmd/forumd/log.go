package main

import (
	"log/slog"
	"os"
	"time"

	"go.uber.org/zap/zapcore"
)

// newLog returns the node's log, and a function that writes out the last of it.
// Lines are gathered for a moment, because a write for each request would cost
// more than checking its key does.
func newLog(level slog.Level, forPeople bool) (log *slog.Logger, flush func()) {
	out := &zapcore.BufferedWriteSyncer{WS: unsynced{os.Stderr}, FlushInterval: 50 * time.Millisecond}
	options := &slog.HandlerOptions{Level: level}
	log = slog.New(slog.NewJSONHandler(out, options))
	if forPeople {
		log = slog.New(slog.NewTextHandler(out, options))
	}
	slog.SetDefault(log)
	return log, func() { _ = out.Stop() } // A log that fails has nowhere to say so.
}

// unsynced keeps a log that goes to a file from competing with commits for the disk.
type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }
