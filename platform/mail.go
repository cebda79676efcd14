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

// mailContent is a mail with one thing to do.
type mailContent struct {
	Subject, Lead string
	Button, URL   string
	Closing       string
	Seller        string
}

var (
	//go:embed mail.html
	mailSource string
	mailHTML   = template.Must(template.New("mail").Parse(mailSource))
)

// mailSender is what the jobs that send mail have in common.
type mailSender struct {
	core *Core
	send mailer.Sender
}

func (s mailSender) deliver(ctx context.Context, to string, content mailContent) error {
	content.Seller = s.core.SellerName
	var html strings.Builder
	if err := mailHTML.Execute(&html, content); err != nil {
		return err
	}
	text := fmt.Sprintf("%s\n\n%s\n\n%s\n", content.Lead, content.URL, content.Closing)
	err := s.send(ctx, mailer.Message{To: to, Subject: content.Subject, Text: text, HTML: html.String()})
	if err != nil {
		s.core.Log.ErrorContext(ctx, "sending mail failed", "error", err)
	}
	if errors.Is(err, mailer.ErrUndeliverable) {
		return river.JobCancel(err)
	}
	return err
}
