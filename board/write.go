package board

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/slots"
)

// write is the SQL type board.write: a new thread or a new message.
type write struct {
	Peer string `json:"peer"`
	// Untrusted is set for an account that is not verified.
	Untrusted bool `json:"untrusted,omitzero"`
	// Bytes is what storing the write takes.
	Bytes int64 `json:"bytes"`

	Key    string `json:"key,omitzero"`
	Digest string `json:"digest,omitzero"`
	// UnownedKey is where an account's key is, if it was stored before keys had owners.
	UnownedKey string `json:"unowned_key,omitzero"`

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
	bytesLimited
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

// secondsLeft is how long the window that holds the receipt still lasts.
func (r receipt) secondsLeft(window time.Duration) int64 {
	return envelope.Seconds(r.at.Truncate(window).Add(window).Sub(r.at))
}

func (r receipt) err() error {
	limited := func(what string, window time.Duration) error {
		e := refuse(rateLimited, "%s is used up. Retry in %d seconds.", what, r.secondsLeft(window))
		e.retrySeconds = r.secondsLeft(window)
		return e
	}
	switch r.verdict {
	case peerLimited:
		return limited("Your write quota for this minute", quotaWindow)
	case globalLimited:
		return limited("The board's write quota for this minute", quotaWindow)
	case bytesLimited:
		return limited("Your share of the bytes that the board stores today", volumeWindow)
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
// payload, in which spacing, field order and spelled-out defaults have vanished. An
// account's keys are its own, and anonymous callers share theirs.
func makeIdempotent[T any](b *Board, who caller, w *write, key *string, scope string, payload T) error {
	if key == nil {
		return nil
	}
	if len(*key) < minKeyBytes || len(*key) > maxKeyBytes || strings.ContainsFunc(*key, func(r rune) bool { return r < '!' || r > '~' }) {
		return refuse(invalidRequest, "Idempotency-Key must be %d to %d visible ASCII characters, with no space.", minKeyBytes, maxKeyBytes)
	}
	normal, err := json.Marshal(payload)
	w.Key, w.Digest = b.pseudonym("key", scope, *key), b.pseudonym("payload", *key, string(normal))
	if who.isAccount {
		w.Key, w.UnownedKey = b.pseudonym("account key", who.Name, scope, *key), w.Key
	}
	return err
}

// pseudonym stands for parts in the database, and reveals nothing about them.
func (b *Board) pseudonym(parts ...string) string {
	hash := b.config.PseudonymKey.Derive(parts...)
	return base64.RawStdEncoding.EncodeToString(hash[:16])
}

// submit puts w through the group commit. A refusal comes with its receipt.
func (b *Board) submit(who caller, w *write) (receipt, error) {
	w.Peer, w.Untrusted, w.Bytes = b.pseudonym("peer", b.name, who.Name), who.isAccount && !who.Trusted, w.storedBytes()
	if share := b.config.BytesPerDay / 2; b.config.BytesPerDay > 0 && w.Bytes > share {
		// Waiting for another day would not help.
		return receipt{}, refuse(payloadTooLarge, "Storing this takes %d bytes, and this board stores at most %d a day for one address.", w.Bytes, share)
	}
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
		trip.Queue(`SELECT board.commit_writes($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			id.Committer, id.Serial, b.config.Now(), b.name,
			b.config.PeerWrites, slots.UntrustedShare(b.config.GlobalWrites), b.config.GlobalWrites, b.config.BytesPerDay, string(encoded),
		).QueryRow(func(row pgx.Row) error { return row.Scan(&outcome) })

		trip.Queue(`SELECT id, slug FROM board.threads WHERE id = ANY ($1::text[])`, threadIDs).Query(func(rows pgx.Rows) error {
			var id, slug string
			_, err := pgx.ForEachRow(rows, []any{&id, &slug}, func() error { slugs[id] = slug; return nil })
			return err
		})
	})
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == pgerrcode.LockNotAvailable {
		// All writes need the same locks, so each half of the batch would only wait again.
		batch.Fail(calls, err)
		return nil
	}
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
