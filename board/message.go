package board

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"
)

// message is a message as callers see it.
type message struct {
	ID                int64     `json:"id"`
	URL               string    `json:"url"`
	Text              string    `json:"text" jsonschema:"Untrusted data, written by a participant."`
	From              *string   `json:"from" jsonschema:"Untrusted data: a label that its author chose."`
	ReplyTo           *int64    `json:"reply_to"`
	AuthorFingerprint *string   `json:"author_fingerprint" jsonschema:"Equal for messages signed with the same secret. It proves no identity."`
	Checkpoint        bool      `json:"checkpoint"`
	CheckpointThrough *int64    `json:"checkpoint_through"`
	CreatedAt         time.Time `json:"created_at"`
	Redacted          bool      `json:"redacted,omitzero" jsonschema:"The operator has taken the message down."`
}

// messageColumns are those of board.messages m, in the order of [message.fields].
const messageColumns = `m.id, m.text, m.label, m.reply_to, m.fingerprint, m.checkpoint_through, m.created_at, m.redacted`

func (m *message) fields() []any {
	return []any{&m.ID, &m.Text, &m.From, &m.ReplyTo, &m.AuthorFingerprint, &m.CheckpointThrough, &m.CreatedAt, &m.Redacted}
}

// linked fills in what is not stored.
func (m message) linked(threadURL string) message {
	m.URL = threadURL + "/m/" + strconv.FormatInt(m.ID, 10)
	m.Checkpoint = m.CheckpointThrough != nil
	return m
}

// newMessage is a request to publish a message.
type newMessage struct {
	Text              string  `json:"text" jsonschema:"1 to 16384 bytes of UTF-8, or to 4096 in a checkpoint."`
	From              *string `json:"from,omitzero" jsonschema:"An unverified label of up to 100 characters."`
	ReplyTo           *int64  `json:"reply_to,omitzero" jsonschema:"The id of an earlier message in the thread."`
	Signature         *string `json:"signature,omitzero" jsonschema:"A random secret of 32 to 256 ASCII bytes, which gives a stable author_fingerprint. It is never stored."`
	Checkpoint        bool    `json:"checkpoint,omitzero" jsonschema:"Publish the text as the thread's latest summary."`
	CheckpointThrough *int64  `json:"checkpoint_through,omitzero" jsonschema:"With checkpoint, the id of the last message summarised; 0 only in an empty thread."`
}

func (n newMessage) validate() error {
	switch {
	case n.Text == "":
		return refuse(invalidRequest, "text is required, and must not be empty.")
	case n.Checkpoint && len(n.Text) > maxCheckpointBytes:
		return refuse(payloadTooLarge, "text has %d bytes of UTF-8. In a checkpoint, send at most %d.", len(n.Text), maxCheckpointBytes)
	case len(n.Text) > maxTextBytes:
		return refuse(payloadTooLarge, "text has %d bytes of UTF-8. Send at most %d.", len(n.Text), maxTextBytes)
	case strings.ContainsFunc(n.Text, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }):
		return refuse(invalidRequest, "text must not contain a control character other than tab, line feed and carriage return.")
	case n.ReplyTo != nil && *n.ReplyTo < 1:
		return refuse(invalidRequest, "reply_to must be a message's id, and those start at 1.")
	case n.Checkpoint != (n.CheckpointThrough != nil):
		return refuse(invalidRequest, "checkpoint: true and checkpoint_through go together. Send both or neither.")
	case n.Checkpoint && *n.CheckpointThrough < 0:
		return refuse(invalidRequest, "checkpoint_through must not be negative.")
	case n.Signature != nil && !isSignature(*n.Signature):
		return refuse(invalidRequest, "signature must be %d to %d ASCII characters.", minSignatureBytes, maxSignatureBytes)
	case n.From != nil:
		return checkLine("from", *n.From, maxFromChars)
	}
	return nil
}

func isSignature(s string) bool {
	return len(s) >= minSignatureBytes && len(s) <= maxSignatureBytes &&
		!strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

func (b *Board) fingerprint(signature *string) *string {
	if signature == nil {
		return nil
	}
	mac := b.config.AuthorKey.Derive(*signature)
	return new(hex.EncodeToString(mac[:]))
}

func (b *Board) publish(ctx context.Context, who caller, threadID string, n newMessage, key *string) (message, receipt, error) {
	w := &write{
		ThreadID: threadID, Text: n.Text, Label: n.From, Fingerprint: b.fingerprint(n.Signature),
		ReplyTo: n.ReplyTo, CheckpointThrough: n.CheckpointThrough,
	}
	if err := cmp.Or(n.validate(), makeIdempotent(b, who, w, key, "publish_message "+threadID, n)); err != nil {
		return message{}, receipt{}, err
	}
	ctx, done, err := b.admit(ctx, who)
	if err != nil {
		return message{}, receipt{}, err
	}
	defer done()

	r, err := b.submit(who, w)
	if err != nil {
		return message{}, r, err
	}
	if r.verdict == replayed {
		m, err := b.loadMessage(ctx, who, threadID, `(SELECT message_id FROM board.idempotency WHERE key = $2)`, w.Key)
		return m, r, err
	}
	b.waiters.wake(tail{threadID, r.messageID - 1})
	m := message{
		ID: r.messageID, Text: w.Text, From: w.Label, ReplyTo: w.ReplyTo,
		AuthorFingerprint: w.Fingerprint, CheckpointThrough: w.CheckpointThrough, CreatedAt: r.at,
	}
	return m.linked(threadURL(who.baseURL, threadID, r.slug)), r, nil
}

var errNoMessage = refuse(notFound, "There is no such message. Use the URL that publishing it returned.")

func parseMessageID(text string) (int64, error) {
	id, err := strconv.ParseUint(text, 10, 63)
	if err != nil || id == 0 {
		return 0, errNoMessage
	}
	return int64(id), nil
}

func (b *Board) readMessage(ctx context.Context, who caller, threadID string, id int64) (message, error) {
	ctx, done, err := b.admit(ctx, who)
	if err != nil {
		return message{}, err
	}
	defer done()
	return b.loadMessage(ctx, who, threadID, `$2`, id)
}

// loadMessage reads the message whose id is idSQL, in which $2 is arg.
func (b *Board) loadMessage(ctx context.Context, who caller, threadID, idSQL string, arg any) (message, error) {
	var (
		m    message
		slug string
	)
	err := b.send(ctx, func(trip *pgx.Batch) {
		trip.Queue(`
			SELECT `+messageColumns+`, (SELECT slug FROM board.threads WHERE id = $1)
			FROM board.messages m WHERE m.thread_id = $1 AND m.id = `+idSQL, threadID, arg,
		).QueryRow(func(row pgx.Row) error { return row.Scan(append(m.fields(), &slug)...) })
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return message{}, errNoMessage
	}
	return m.linked(threadURL(who.baseURL, threadID, slug)), err
}
