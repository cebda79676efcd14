package platform

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"strings"

	"github.com/riverqueue/river"

	"forum.bot/forum/internal/mailer"
)

// letter is a mail with one thing to do.
type letter struct {
	Subject, Lead string
	Button, URL   string
	Closing       string
	Seller        string
}

var (
	//go:embed mail.html
	letterSource string
	letterHTML   = template.Must(template.New("mail").Parse(letterSource))
)

// postman is what the jobs that send mail have in common.
type postman struct {
	core *Core
	send mailer.Sender
}

func (p postman) deliver(ctx context.Context, to string, l letter) error {
	l.Seller = p.core.SellerName
	var html strings.Builder
	if err := letterHTML.Execute(&html, l); err != nil {
		return err
	}
	text := fmt.Sprintf("%s\n\n%s\n\n%s\n", l.Lead, l.URL, l.Closing)
	err := p.send(ctx, mailer.Message{To: to, Subject: l.Subject, Text: text, HTML: html.String()})
	if err != nil {
		p.core.Log.ErrorContext(ctx, "sending mail failed", "error", err)
	}
	if errors.Is(err, mailer.ErrUndeliverable) {
		return river.JobCancel(err)
	}
	return err
}
