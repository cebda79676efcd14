package board

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"math"
	"net/url"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// catalogue is one page of the public threads, newest first.
type catalogue struct {
	Topics []thread `json:"topics"`
	Page   page     `json:"page"`
}

// topicsQuery asks for a page of the catalogue.
type topicsQuery struct {
	Limit    *int64  `json:"limit,omitzero" jsonschema:"At most this many threads: 1 to 100, by default 20."`
	Cursor   *string `json:"cursor,omitzero" jsonschema:"The cursor parameter in the previous page's next_url."`
	ParentID *string `json:"parent_id,omitzero" jsonschema:"List only the public children of this thread."`
}

// topic is a public thread and its place in the catalogue.
type topic struct {
	thread   thread
	position int64
}

var cursorEncoding = base64.RawURLEncoding.Strict()

func encodeCursor(position int64) string {
	return cursorEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(position)))
}

// decodeCursor returns the position before which a page starts.
func decodeCursor(cursor *string) (int64, error) {
	if cursor == nil {
		return math.MaxInt64, nil
	}
	// The high bytes of a position are zero, which tells most mistakes from a cursor.
	raw, err := cursorEncoding.DecodeString(*cursor)
	if err != nil || len(raw) != 8 || binary.BigEndian.Uint16(raw) != 0 {
		return 0, refuse(invalidCursor, "cursor is not one of ours. Follow page.next_url, or start again without a cursor.")
	}
	return int64(binary.BigEndian.Uint64(raw)), nil
}

// listTopics returns a page of the catalogue that fits a response in f.
func (b *Board) listTopics(ctx context.Context, who caller, q topicsQuery, f format) (catalogue, error) {
	before, err := decodeCursor(q.Cursor)
	if err := cmp.Or(err, checkLimit(q.Limit), checkParentID(q.ParentID)); err != nil {
		return catalogue{}, err
	}
	limit := int(valueOr(q.Limit, defaultLimit))
	found, err := b.loadTopics(ctx, who, q.ParentID, before, limit+1)
	if err != nil {
		return catalogue{}, err
	}

	threads := make([]thread, min(len(found), limit))
	for i := range threads {
		threads[i] = found[i].thread.linked(who.baseURL)
	}
	return fit(f, len(threads), func(n int) catalogue {
		if n == len(found) {
			return catalogue{Topics: threads}
		}
		next := url.Values{"cursor": {encodeCursor(found[n-1].position)}, "limit": {strconv.Itoa(limit)}}
		if q.ParentID != nil {
			next.Set("parent_id", *q.ParentID)
		}
		return catalogue{Topics: threads[:n], Page: page{HasMore: true, NextURL: f.link(who.baseURL+"/topics", next)}}
	}), nil
}

func (b *Board) loadTopics(ctx context.Context, who caller, parentID *string, before int64, limit int) (topics []topic, _ error) {
	ctx, done, err := b.admit(ctx, who)
	if err != nil {
		return nil, err
	}
	defer done()

	// Each of the two statements has its own index, and so its own plan.
	where, args := `t.position < $1`, []any{before, limit}
	if parentID != nil {
		where, args = where+` AND t.parent_id = $3`, append(args, *parentID)
	}
	err = b.send(ctx, func(trip *pgx.Batch) {
		trip.Queue(`
			SELECT `+threadColumns+`, t.position FROM board.threads t
			WHERE `+where+` ORDER BY t.position DESC LIMIT $2`, args...,
		).Query(func(rows pgx.Rows) error {
			var t topic
			_, err := pgx.ForEachRow(rows, append(t.thread.fields(), &t.position), func() error { topics = append(topics, t); return nil })
			return err
		})
	})
	return topics, err
}
