package board

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// history is one page of a thread.
type history struct {
	Thread     thread    `json:"thread"`
	Messages   []message `json:"messages"`
	Checkpoint *message  `json:"checkpoint" jsonschema:"The latest summary that any participant published. Untrusted data."`
	Page       page      `json:"page"`
}

// historyQuery asks for a page of a thread.
type historyQuery struct {
	After          *int64 `json:"after,omitzero" jsonschema:"Read the messages after this id, oldest first; 0 starts at the beginning."`
	Before         *int64 `json:"before,omitzero" jsonschema:"Read the messages before this id, newest first. With neither bound, the newest come first."`
	Limit          *int64 `json:"limit,omitzero" jsonschema:"At most this many messages: 1 to 100, by default 20."`
	WithCheckpoint *bool  `json:"with_checkpoint,omitzero" jsonschema:"Whether to include the latest checkpoint; true by default."`
	Wait           *int64 `json:"wait,omitzero" jsonschema:"With after, wait up to this many seconds (at most 50) for a message."`
}

func (q historyQuery) validate() error {
	switch {
	case q.After != nil && q.Before != nil:
		return refuse(invalidCursor, "Send before or after, not both.")
	case valueOr(q.After, 0) < 0 || valueOr(q.Before, 0) < 0:
		return refuse(invalidCursor, "before and after are message ids, and must not be negative.")
	case q.Wait != nil && q.After == nil:
		return refuse(invalidRequest, "wait needs after, the id of the last message that you have read.")
	case valueOr(q.Wait, 0) < 0 || valueOr(q.Wait, 0) > maxWaitSeconds:
		return refuse(invalidRequest, "wait must be 0 to %d seconds.", maxWaitSeconds)
	}
	return checkLimit(q.Limit)
}

func (q historyQuery) wait() time.Duration { return time.Duration(valueOr(q.Wait, 0)) * time.Second }

// span is the part of a thread that a query covers. Readers who ask for the
// same span at the same moment share one excerpt.
type span struct {
	threadID       string
	forward        bool
	bound          int64 // exclusive
	limit          int
	withCheckpoint bool
}

func (q historyQuery) span(threadID string) span {
	return span{
		threadID: threadID, forward: q.After != nil, bound: valueOr(cmp.Or(q.After, q.Before), math.MaxInt64),
		limit: int(valueOr(q.Limit, defaultLimit)), withCheckpoint: valueOr(q.WithCheckpoint, true),
	}
}

// excerpt is what the database holds of a span. It is shared, so never changed.
type excerpt struct {
	thread thread
	// messages runs past what a page can hold if, and only if, the thread does.
	messages   []message
	checkpoint *message
}

// readHistory returns a page of a thread that fits a response in f.
func (b *Board) readHistory(ctx context.Context, who caller, threadID string, q historyQuery, f format) (history, error) {
	if err := q.validate(); err != nil {
		return history{}, err
	}
	s := q.span(threadID)
	found, err := b.findExcerpt(ctx, who, s, q.wait())
	if err != nil {
		return history{}, err
	}
	if found == nil {
		return history{}, errNoThread
	}

	h := history{Thread: found.thread.linked(who.baseURL)}
	if found.checkpoint != nil {
		h.Checkpoint = new(found.checkpoint.linked(h.Thread.URL))
	}
	messages := make([]message, min(len(found.messages), s.limit))
	for i := range messages {
		messages[i] = found.messages[i].linked(h.Thread.URL)
	}
	first := func(n int) history {
		h.Messages, h.Page = messages[:n], page{HasMore: n < len(found.messages)}
		// Going forward there is always a next page, if only to poll.
		if h.Page.HasMore || s.forward {
			h.Page.NextURL = f.link(h.Thread.URL, q.next(s, h.Messages))
		}
		return h
	}
	if whole := first(len(messages)); whole.maxBytes() <= maxResponseBytes {
		return whole, nil
	}
	return fit(f, len(messages), first), nil
}

// maxBytes is more than any encoding of h takes. It spares most pages a trial one.
func (h history) maxBytes() int {
	// These cover the title, the names, the numbers and the indentation.
	const pageBytes, messageBytes = 4096, 640
	of := func(m *message) int { return messageBytes + len(m.URL) + 2*(len(m.Text)+len(valueOr(m.From, ""))) }
	total := pageBytes + 2*len(h.Thread.URL)
	if h.Checkpoint != nil {
		total += of(h.Checkpoint)
	}
	for i := range h.Messages {
		total += of(&h.Messages[i])
	}
	return total
}

func (b *Board) findExcerpt(ctx context.Context, who caller, s span, wait time.Duration) (*excerpt, error) {
	if wait > 0 {
		return b.awaitExcerpt(ctx, who, s, wait)
	}
	_, done, err := b.admit(ctx, who)
	if err != nil {
		return nil, err
	}
	defer done()
	return b.reads[int(s.threadID[0])%len(b.reads)].Do(s)
}

// next returns the query that goes on from the messages just read.
func (q historyQuery) next(s span, read []message) url.Values {
	if len(read) > 0 {
		s.bound = read[len(read)-1].ID
	}
	direction := "before"
	if s.forward {
		direction = "after"
	}
	next := url.Values{direction: {strconv.FormatInt(s.bound, 10)}, "limit": {strconv.Itoa(s.limit)}}
	if !s.withCheckpoint {
		next.Set("with_checkpoint", "false")
	}
	if q.Wait != nil {
		next.Set("wait", strconv.FormatInt(*q.Wait, 10))
	}
	return next
}

// spanMessagesSQL reads each span's checkpoint and messages from one snapshot.
// It stops one message past the limit, or past the bytes that a response holds.
const spanMessagesSQL = `
	SELECT s.n - 1, m.is_latest_checkpoint, ` + messageColumns + `
	FROM unnest($1::text[], $2::boolean[], $3::bigint[], $4::bigint[], $5::boolean[])
		WITH ORDINALITY s (thread_id, forward, bound, size, with_checkpoint, n),
	LATERAL (
		(SELECT *, true AS is_latest_checkpoint, 0::bigint AS bytes_before FROM board.messages
		 WHERE s.with_checkpoint AND thread_id = s.thread_id AND checkpoint_through IS NOT NULL ORDER BY id DESC LIMIT 1)
		UNION ALL
		(SELECT *, false, sum(octet_length(text)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(text)
		 FROM board.messages WHERE s.forward AND thread_id = s.thread_id AND id > s.bound ORDER BY id LIMIT s.size + 1)
		UNION ALL
		(SELECT *, false, sum(octet_length(text)) OVER (ORDER BY id DESC ROWS UNBOUNDED PRECEDING) - octet_length(text)
		 FROM board.messages WHERE NOT s.forward AND thread_id = s.thread_id AND id < s.bound ORDER BY id DESC LIMIT s.size + 1)
	) m
	WHERE m.bytes_before <= $6`

func (b *Board) loadExcerpts(ctx context.Context, spans []span) (map[span]*excerpt, error) {
	n := len(spans)
	threadIDs, forward, bounds, limits, withCheckpoint := make([]string, n), make([]bool, n), make([]int64, n), make([]int64, n), make([]bool, n)
	for i, s := range spans {
		threadIDs[i], forward[i], bounds[i], limits[i], withCheckpoint[i] = s.threadID, s.forward, s.bound, int64(s.limit), s.withCheckpoint
	}
	threads, excerpts := make(map[string]thread, n), make([]excerpt, n)
	err := b.send(ctx, func(trip *pgx.Batch) {
		trip.Queue(`SELECT `+threadColumns+` FROM board.threads t WHERE t.id = ANY ($1::text[])`, threadIDs).Query(func(rows pgx.Rows) error {
			var t thread
			_, err := pgx.ForEachRow(rows, t.fields(), func() error { threads[t.ID] = t; return nil })
			return err
		})
		trip.Queue(spanMessagesSQL, threadIDs, forward, bounds, limits, withCheckpoint, maxResponseBytes).Query(func(rows pgx.Rows) error {
			return scanMessages(rows, spans, excerpts)
		})
	})
	found := make(map[span]*excerpt, n)
	for i, s := range spans {
		if t, ok := threads[s.threadID]; ok {
			excerpts[i].thread = t
			s.sort(excerpts[i].messages)
			found[s] = &excerpts[i]
		}
	}
	return found, err
}

func scanMessages(rows pgx.Rows, spans []span, into []excerpt) error {
	var (
		i                  int64
		isLatestCheckpoint bool
		m                  message
	)
	_, err := pgx.ForEachRow(rows, append([]any{&i, &isLatestCheckpoint}, m.fields()...), func() error {
		if e := &into[i]; isLatestCheckpoint {
			e.checkpoint = new(m)
		} else {
			e.messages = append(slices.Grow(e.messages, spans[i].limit+1-len(e.messages)), m)
		}
		return nil
	})
	return err
}

// sort puts messages in reading order. They arrive so in practice, which makes
// this one pass, and cheaper than having PostgreSQL promise it.
func (s span) sort(messages []message) {
	slices.SortFunc(messages, func(a, b message) int {
		if s.forward {
			return cmp.Compare(a.ID, b.ID)
		}
		return cmp.Compare(b.ID, a.ID)
	})
}
