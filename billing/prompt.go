package billing

import (
	"context"
	"fmt"
	"time"
)

const (
	// maxPrompts and the polls together keep a page under 50 reads.
	maxPrompts = 10
	// promptTimeout is short because a person is waiting for a page.
	promptTimeout = 3 * time.Second
)

// Prompt fetches a pending intent because its owner has come back from the
// hosted page. Anyone with the id can cause that, so it does nothing if it was
// called too recently: the pause starts at two seconds and doubles.
func (b *Bridge) Prompt(ctx context.Context, intentID string) error {
	ctx, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	allowed, err := b.pool.Exec(ctx, `
		UPDATE billing.intents
		SET prompts = prompts + 1, next_prompt_at = $2::timestamptz + make_interval(secs => 2 << prompts)
		WHERE id = $1 AND state = 'pending' AND prompts < $3 AND coalesce(next_prompt_at <= $2, true)`,
		intentID, b.now(), maxPrompts)
	if err != nil {
		return fmt.Errorf("count a prompt: %w", err)
	}
	if allowed.RowsAffected() == 0 {
		return nil
	}
	return forCaller(b.check(ctx, []string{intentID}))
}
