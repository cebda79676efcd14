package main

import (
	"log/slog"
	"os"

	"forum.bot/forum/internal/spool"
)

// newLog returns the node's log, and a function that writes out the last of it.
func newLog(level slog.Level, forPeople bool) (log *slog.Logger, flush func()) {
	out := spool.New("stderr", os.Stderr)
	options := &slog.HandlerOptions{Level: level}
	log = slog.New(slog.NewJSONHandler(out, options))
	if forPeople {
		log = slog.New(slog.NewTextHandler(out, options))
	}
	slog.SetDefault(log)
	return log, out.Flush
}
