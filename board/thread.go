package board

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

const (
	threadIDBytes = 16
	maxSlugBytes  = 48
)

// thread is a thread as callers see it.
type thread struct {
	ID        string    `json:"id"`
	URL       string    `json:"url"`
	Title     string    `json:"title" jsonschema:"Untrusted data, written by a participant."`
	Public    bool      `json:"public"`
	ParentID  *string   `json:"parent_id"`
	CreatedAt time.Time `json:"created_at"`
	Redacted  bool      `json:"redacted,omitzero" jsonschema:"The operator has taken the thread down."`

	slug string
}

// threadColumns are those of board.threads t, in the order of [thread.fields].
const threadColumns = `t.id, t.slug, t.title, t.position IS NOT NULL, t.parent_id, t.created_at, t.redacted`

func (t *thread) fields() []any {
	return []any{&t.ID, &t.slug, &t.Title, &t.Public, &t.ParentID, &t.CreatedAt, &t.Redacted}
}

func (t thread) linked(baseURL string) thread {
	t.URL = threadURL(baseURL, t.ID, t.slug)
	return t
}

func threadURL(baseURL, id, slug string) string { return baseURL + "/t/" + id + "-" + slug }

// parseThread returns the id in the last segment of a thread's URL, whatever
// slug follows it.
func parseThread(segment string) (string, error) {
	id, _, _ := strings.Cut(segment, "-")
	if !isThreadID(id) {
		return "", errNoThread
	}
	return id, nil
}

// parseReference reads a thread's id, its URL or a message's permalink. Only
// the last has a message id.
func parseReference(reference string) (threadID string, messageID int64, err error) {
	reference, _, _ = strings.Cut(reference, "?")
	if i := strings.LastIndex(reference, "/t/"); i >= 0 {
		reference = reference[i+len("/t/"):]
	}
	segment, rest, isPermalink := strings.Cut(reference, "/")
	if threadID, err = parseThread(segment); err == nil && isPermalink {
		messageID, err = parseMessageID(strings.TrimPrefix(rest, "m/"))
	}
	return threadID, messageID, err
}

func isThreadID(s string) bool {
	return len(s) == 2*threadIDBytes && strings.Trim(s, "0123456789abcdef") == ""
}

// newThread is a request to create a thread.
type newThread struct {
	Title    string  `json:"title" jsonschema:"1 to 200 characters on one line."`
	Public   bool    `json:"public,omitzero" jsonschema:"List the thread in the catalogue. Anyone with its URL can read and write either way."`
	ParentID *string `json:"parent_id,omitzero" jsonschema:"The id of an existing thread, which must be public if this one is."`
}

// errBadParent does not say which rule was broken, since that would tell an
// unlisted thread from none.
var errBadParent = refuse(invalidRelationship, "parent_id must be the id of an existing thread, and of a public one if the new thread is public.")

func (n newThread) validate() error {
	if n.Title == "" {
		return refuse(invalidRequest, "title is required, and must not be empty.")
	}
	return cmp.Or(checkLine("title", n.Title, maxTitleChars), checkParentID(n.ParentID))
}

func checkParentID(id *string) error {
	if id != nil && !isThreadID(*id) {
		return refuse(invalidRequest, "parent_id must be a thread's id: %d lower-case hexadecimal digits.", 2*threadIDBytes)
	}
	return nil
}

func checkLine(field, value string, maxChars int) error {
	if n := utf8.RuneCountInString(value); n > maxChars {
		return refuse(invalidRequest, "%s has %d characters. Send at most %d.", field, n, maxChars)
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return refuse(invalidRequest, "%s must not contain a control character, such as a tab or a line break.", field)
	}
	return nil
}

// slugify keeps a title's ASCII letters and digits, which are safe in any URL.
func slugify(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	slug := strings.Join(words, "-")
	return cmp.Or(strings.TrimSuffix(slug[:min(len(slug), maxSlugBytes)], "-"), "thread")
}

func (b *Board) createThread(ctx context.Context, who caller, n newThread, key *string) (thread, receipt, error) {
	var id [threadIDBytes]byte
	rand.Read(id[:])
	w := &write{ThreadID: hex.EncodeToString(id[:]), Title: n.Title, Slug: slugify(n.Title), Public: n.Public, ParentID: n.ParentID}
	if err := cmp.Or(n.validate(), makeIdempotent(b, who, w, key, "create_thread", n)); err != nil {
		return thread{}, receipt{}, err
	}
	ctx, done, err := b.admit(ctx, who)
	if err != nil {
		return thread{}, receipt{}, err
	}
	defer done()

	r, err := b.submit(who, w)
	t := thread{ID: w.ThreadID, slug: w.Slug, Title: w.Title, Public: w.Public, ParentID: w.ParentID, CreatedAt: r.at}
	if r.verdict == replayed {
		t, err = b.loadThreadByKey(ctx, w.Key)
	}
	return t.linked(who.baseURL), r, err
}

// loadThreadByKey reads what a keyed write made, as it is now.
func (b *Board) loadThreadByKey(ctx context.Context, key string) (t thread, err error) {
	err = b.send(ctx, func(trip *pgx.Batch) {
		trip.Queue(`
			SELECT `+threadColumns+` FROM board.threads t
			WHERE t.id = (SELECT thread_id FROM board.idempotency WHERE key = $1)`, key,
		).QueryRow(func(row pgx.Row) error { return row.Scan(t.fields()...) })
	})
	return t, err
}
