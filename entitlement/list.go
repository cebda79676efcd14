package entitlement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"forum.bot/forum/internal/postgres"
)

// ErrBadCursor means that a cursor did not come from [Key.Cursor].
var ErrBadCursor = errors.New("not a cursor of the list of keys")

var (
	cursorShape = regexp.MustCompile(`^(live|ended)\.(\d{1,17})\.(\w+)$`)
	// endOfTime is later than any key.
	endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// Cursor marks the key's present place in [List]. It holds the place rather than
// names the key, so that revoking that key between two pages hides no other.
func (k Key) Cursor() string {
	if k.EndedAt != nil {
		return fmt.Sprintf("ended.%d.%s", k.EndedAt.UnixMicro(), k.ID)
	}
	return fmt.Sprintf("live.%d.%s", k.CreatedAt.UnixMicro(), k.ID)
}

// List returns up to limit of an account's keys, from after a cursor or, for "",
// from the start: the live ones, newest first, and then the revoked ones, the last
// revoked first. Unless search is empty, each has it in its name or its id.
func List(ctx context.Context, db postgres.Querier, accountID, search, cursor string, limit int) ([]Key, error) {
	createdBefore, endedBefore, keyID := endOfTime, endOfTime, ""
	if cursor != "" {
		parts := cursorShape.FindStringSubmatch(cursor)
		if parts == nil {
			return nil, ErrBadCursor
		}
		micros, _ := strconv.ParseInt(parts[2], 10, 64) // 17 digits fit.
		if createdBefore, keyID = time.UnixMicro(micros), parts[3]; parts[1] == "ended" {
			createdBefore, endedBefore = time.Time{}, createdBefore
		}
	}
	const matching = ` WHERE account_id = $1 AND ($6 = '' OR name ~ $6 OR strpos(key_id, $7) > 0)`
	// An account's live keys are bounded, and sorting them here costs less than in the database.
	keys, err := queryKeys(ctx, db, `
		(`+selectKeys+matching+` AND ended_at IS NULL AND (created_at, key_id) < ($2, $4::text))
		UNION ALL
		(`+selectKeys+matching+` AND ended_at <= $3 AND (ended_at, key_id) < ($3, $4::text) ORDER BY ended_at DESC, key_id DESC LIMIT $5)`,
		accountID, createdBefore, endedBefore, keyID, limit, inAnyCase(search), strings.Replace(search, string(keyMark), idPrefix, 1))
	slices.SortFunc(keys, inListOrder)
	return keys[:min(len(keys), limit)], err
}

func inListOrder(a, b Key) int {
	order := b.CreatedAt.Compare(a.CreatedAt)
	if a.EndedAt != nil || b.EndedAt != nil {
		order = cmp.Or(b.EndedAt, &endOfTime).Compare(*cmp.Or(a.EndedAt, &endOfTime))
	}
	return cmp.Or(order, cmp.Compare(b.ID, a.ID))
}

// inAnyCase returns a pattern that finds text whatever its case. The database's own
// idea of case depends on its locale, and may stop at ASCII.
func inAnyCase(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		spellings := []string{regexp.QuoteMeta(string(r))}
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			spellings = append(spellings, string(other))
		}
		pattern.WriteString("(?:" + strings.Join(spellings, "|") + ")")
	}
	return pattern.String()
}

// Live returns those of an account's keys that are not revoked, newest first.
func Live(ctx context.Context, db postgres.Querier, accountID string) ([]Key, error) {
	return queryKeys(ctx, db, selectKeys+` WHERE account_id = $1 AND ended_at IS NULL ORDER BY created_at DESC, key_id`, accountID)
}
