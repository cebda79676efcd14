// Package mailer delivers mail, by SMTP or, in development, to a folder.
package mailer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/wneessen/go-mail"
)

// ErrUndeliverable means that trying the same message again would not help.
var ErrUndeliverable = errors.New("the message is undeliverable")

// Message is one mail, as text and as HTML.
type Message struct {
	To, Subject string
	Text, HTML  string
}

// Sender delivers a message.
type Sender func(context.Context, Message) error

func compose(from string, m Message) (*mail.Msg, error) {
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(msg.From(from), msg.To(m.To)); err != nil {
		return nil, errors.Join(ErrUndeliverable, err)
	}
	msg.Subject(m.Subject)
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	// Quoted-printable would fold a link, which people copy from the raw text.
	msg.SetBodyString(mail.TypeTextPlain, m.Text, mail.WithPartEncoding(mail.NoEncoding))
	msg.AddAlternativeString(mail.TypeTextHTML, m.HTML)
	return msg, nil
}

// Folder returns a sender that keeps each message in dir as an .eml file, and
// shows its text on out.
func Folder(dir, from string, out io.Writer) Sender {
	return func(_ context.Context, m Message) error {
		msg, err := compose(from, m)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		// Whoever watches the folder must never see half a message.
		name := filepath.Join(dir, time.Now().UTC().Format("20060102-150405.000000000"))
		if err := msg.WriteToFile(name + ".part"); err != nil {
			return err
		}
		if err := os.Rename(name+".part", name+".eml"); err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "\n── Mail to %s: %s\n%s── kept as %s.eml\n\n", m.To, m.Subject, m.Text, name)
		return err
	}
}
