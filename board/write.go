package board

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/envelope"
)

// caller is who asks, and by which way they came.
type caller struct {
	// baseURL begins every link that the caller gets.
	baseURL string
	// entrance names the global quota that counts the caller's writes, and
	// peer their own.
	entrance, peer string
}

// write is the SQL type board.write: a new thread or a new message.
type write struct {
	Peer     string `json:"peer"`
	Entrance string `json:"entrance"`
	Key      string `json:"key,omitzero"`
	Digest   string `json:"digest,omitzero"`
	ThreadID string `json:"thread_id"`

	Title    string  `json:"title,omitzero"`
	Slug     string  `json:"slug,omitzero"`
	Public   bool    `json:"public,omitzero"`
	ParentID *string `json:"parent_id,omitzero"`

	Text              string  `json:"text,omitzero"`
	Label             *string `json:"label,omitzero"`
	Fingerprint       *string `json:"fingerprint,omitzero"`
	ReplyTo           *int64  `json:"reply_to,omitzero"`
	CheckpointThrough *int64  `json:"checkpoint_through,omitzero"`
}

// verdict is what board.commit_writes made of one write.
type verdict int64

const (
	stored verdict = iota
	replayed
	peerLimited
	globalLimited
	keyConflict
	badParent
	noThread
	closedThread
	badReply
	badCheckpoint
)

// receipt is the database's answer to a write. It is zero if there was none.
type receipt struct {
	verdict   verdict
	at        time.Time
	messageID int64
	slug      string
	// peerLeft is how many more writes the peer may make in this window.
	peerLeft int64
}

// resetSeconds is how long the receipt's quota window still lasts.
func (r receipt) resetSeconds() int64 {
	return envelope.Seconds(r.at.Truncate(quotaWindow).Add(quotaWindow).Sub(r.at))
}

func (r receipt) err() error {
	limited := func(whose string) error {
		e := refuse(rateLimited, "%s write quota for this minute is used up. Retry in %d seconds.", whose, r.resetSeconds())
		e.retrySeconds = r.resetSeconds()
		return e
	}
	switch r.verdict {
	case peerLimited:
		return limited("Your")
	case globalLimited:
		return limited("The board's")
	case keyConflict:
		return refuse(idempotencyConflict, "This Idempotency-Key was used with another payload. Send that payload, or a new key.")
	case badParent:
		return errBadParent
	case noThread:
		return errNoThread
	case closedThread:
		return refuse(invalidRelationship, "The operator has redacted this thread, and it takes no more messages.")
	case badReply:
		return refuse(invalidRelationship, "reply_to must be the id of an earlier message in this thread. The first message omits it.")
	case badCheckpoint:
		return refuse(invalidRelationship, "checkpoint_through must be the id of an earlier message in this thread, or 0 while it has none.")
	default:
		return nil
	}
}

// makeIdempotent ties w to the caller's key, if there is one, and to the decoded
// payload, in which spacing, field order and spelled-out defaults have vanished.
func makeIdempotent[T any](b *Board, w *write, key *string, scope string, payload T) error {
	if key == nil {
		return nil
	}
	if len(*key) < minKeyBytes || len(*key) > maxKeyBytes || strings.ContainsFunc(*key, func(r rune) bool { return r < '!' || r > '~' }) {
		return refuse(invalidRequest, "Idempotency-Key must be %d to %d visible ASCII characters, with no space.", minKeyBytes, maxKeyBytes)
	}
	normal, err := json.Marshal(payload)
	w.Key, w.Digest = b.pseudonym("key", scope, *key), b.pseudonym("payload", *key, string(normal))
	return err
}

// pseudonym stands for parts in the database, and reveals nothing about them.
func (b *Board) pseudonym(parts ...string) string {
	hash := b.config.PseudonymKey.Derive(parts...)
	return base64.RawStdEncoding.EncodeToString(hash[:16])
}

// submit puts w through the group commit. A refusal comes with its receipt.
func (b *Board) submit(who caller, w *write) (receipt, error) {
	w.Entrance, w.Peer = who.entrance, b.pseudonym("peer", who.entrance, who.peer)
	r, err := b.writes.Do(w)
	if err != nil {
		return receipt{}, err
	}
	return r, r.err()
}

func (b *Board) commitWrites(ctx context.Context, id batch.ID, calls []batch.Call[*write, receipt]) error {
	writes, threadIDs := make([]*write, len(calls)), make([]string, len(calls))
	for i, call := range calls {
		writes[i], threadIDs[i] = call.In, call.In.ThreadID
	}
	encoded, err := json.Marshal(writes)
	if err != nil {
		return err
	}
	var outcome []int64
	slugs := map[string]string{}
	err = b.send(ctx, func(trip *pgx.Batch) {
		trip.Queue(`SELECT board.commit_writes($1, $2, $3, $4, $5, $6)`,
			id.Committer, id.Serial, b.config.Now(), b.config.PeerWrites, b.config.GlobalWrites, string(encoded),
		).QueryRow(func(row pgx.Row) error { return row.Scan(&outcome) })

		trip.Queue(`SELECT id, slug FROM board.threads WHERE id = ANY ($1::text[])`, threadIDs).Query(func(rows pgx.Rows) error {
			var id, slug string
			_, err := pgx.ForEachRow(rows, []any{&id, &slug}, func() error { slugs[id] = slug; return nil })
			return err
		})
	})
	if err != nil {
		return err
	}
	at := time.UnixMicro(outcome[0]).UTC()
	for i := range calls {
		own := outcome[1+3*i:]
		calls[i].Out = receipt{verdict: verdict(own[0]), messageID: own[1], peerLeft: own[2], at: at, slug: slugs[threadIDs[i]]}
	}
	return nil
}
