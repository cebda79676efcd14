package console

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode/utf8"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

// maxFormBytes holds a review of as many keys as an account can have.
const maxFormBytes = 64 << 10

var errBrokenForm = envelope.Invalid("The form did not arrive as it was drawn. Go back, reload the page and send it again.")

// withForm reads the posted form.
func withForm(next handler) handler {
	return func(v *visit) error {
		body, err := web.ReadBody(v.c, maxFormBytes)
		if err != nil {
			return err
		}
		text, err := url.QueryUnescape(string(body))
		if err != nil || !utf8.ValidString(text) {
			return errBrokenForm
		}
		if v.form, err = url.ParseQuery(string(body)); err != nil {
			return errBrokenForm
		}
		return next(v)
	}
}

// field returns what was typed into a field, less the spaces around it.
func (v *visit) field(name string) string { return strings.TrimSpace(v.form.Get(name)) }

// formIDField tells one drawing of a form from another.
const formIDField = "marker"

// withFormID refuses a form that has lost its id.
func withFormID(next handler) handler {
	return func(v *visit) error {
		if v.field(formIDField) == "" {
			return errBrokenForm
		}
		return next(v)
	}
}

// idempotencyKey stands for one choice made on one drawing of a form. The same
// choice again is a replay, and another is a new request.
func (v *visit) idempotencyKey(choice string) string {
	sum := sha256.Sum256([]byte(url.QueryEscape(v.field(formIDField)) + "&" + choice))
	return hex.EncodeToString(sum[:])
}
