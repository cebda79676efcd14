package main

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/board"
)

type boardCommand struct {
	Redact boardRedact `cmd:"" help:"Replace a message, or a whole thread, with a visible tombstone."`
}

type boardRedact struct {
	host
	Target  string `arg:"" help:"A thread's id or URL, or a message's permalink."`
	Message *int64 `arg:"" optional:"" help:"With a thread, the one message to take down."`
}

func (b *boardRedact) Run(ctx context.Context) error {
	var messageID int64
	if b.Message != nil {
		// To Redact, 0 is the whole thread, which a slip of the hand must not ask for.
		if messageID = *b.Message; messageID < 1 {
			return errors.New("message ids start at 1")
		}
	}
	return b.with(ctx, func(pool *pgxpool.Pool) error {
		summary, err := board.Redact(ctx, pool, b.Target, messageID)
		return say(err, "%s", summary)
	})
}
