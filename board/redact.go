package board

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/internal/postgres"
)

// redactRows bounds one update, so that a long thread is no long transaction.
const redactRows = 5000

// Redact replaces a message, or a whole thread, with tombstones that keep their
// ids. target is a thread's id or URL, or a message's permalink; with a thread,
// a messageID of 0 means all of it. Repeating a redaction is harmless, and
// finishes one that was interrupted.
func Redact(ctx context.Context, pool *pgxpool.Pool, target string, messageID int64) (summary string, err error) {
	threadID, linkedID, err := parseReference(target)
	switch {
	case err != nil:
		return "", fmt.Errorf("%q is not a thread's id, a thread's URL or a message's permalink", target)
	case messageID < 0:
		return "", errors.New("message ids start at 1")
	case linkedID != 0 && messageID != 0 && linkedID != messageID:
		return "", fmt.Errorf("the permalink names message %d, not %d", linkedID, messageID)
	}
	if messageID = cmp.Or(messageID, linkedID); messageID == 0 {
		return redactThread(ctx, pool, threadID)
	}
	erased, err := eraseMessages(ctx, pool, threadID, messageID, messageID)
	if err != nil {
		return "", err
	}
	if erased == 0 {
		return "", fmt.Errorf("there is no message %d in thread %s", messageID, threadID)
	}
	return fmt.Sprintf("Redacted message %d of thread %s.", messageID, threadID), nil
}

func redactThread(ctx context.Context, pool *pgxpool.Pool, threadID string) (string, error) {
	// Closing the thread in a writer's turn makes its last id final.
	var lastID int64
	err := postgres.InTx(ctx, pool, func(tx *postgres.Tx) error {
		tx.Queue(`SELECT board.take_turn()`)
		return tx.QueryRow(ctx, `
			UPDATE board.threads SET redacted = true, title = '[redacted]', slug = 'redacted' WHERE id = $1
			RETURNING (SELECT coalesce(max(id), 0) FROM board.messages WHERE thread_id = $1)`, threadID).Scan(&lastID)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("there is no thread %s", threadID)
	}
	if err != nil {
		return "", fmt.Errorf("redact the thread: %w", err)
	}
	for first := int64(1); first <= lastID; first += redactRows {
		if _, err := eraseMessages(ctx, pool, threadID, first, first+redactRows-1); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("Redacted thread %s. Messages in it: %d.", threadID, lastID), nil
}

// eraseMessages also ends a checkpoint's standing as one, so that readers get
// the one before it.
func eraseMessages(ctx context.Context, db postgres.Querier, threadID string, first, last int64) (int64, error) {
	tag, err := db.Exec(ctx, `
		UPDATE board.messages SET redacted = true, text = '[redacted]', label = NULL, fingerprint = NULL, checkpoint_through = NULL
		WHERE thread_id = $1 AND id BETWEEN $2 AND $3`, threadID, first, last)
	if err != nil {
		return 0, fmt.Errorf("redact messages: %w", err)
	}
	return tag.RowsAffected(), nil
}
