package mailer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/wneessen/go-mail"
)

const smtpTimeout = 10 * time.Second

// SMTP returns a sender for smtp://user:pass@host:port, which must offer
// STARTTLS unless it is on loopback, or for smtps://.
func SMTP(serverURL, from string) (Sender, error) {
	server, err := url.Parse(serverURL)
	if err != nil || server.Hostname() == "" || server.Scheme != "smtp" && server.Scheme != "smtps" {
		// The parser's own error would quote the password.
		return nil, errors.New("must be smtp://user:password@host:port or smtps://…, with special characters percent-encoded")
	}
	host, port, auth := server.Hostname(), "587", mail.SMTPAuthAutoDiscover
	options := []mail.Option{mail.WithTimeout(smtpTimeout)}
	switch addr, _ := netip.ParseAddr(host); {
	case server.Scheme == "smtps":
		port, options = "465", append(options, mail.WithSSL())
	case host == "localhost" || addr.IsLoopback():
		auth, options = mail.SMTPAuthPlainNoEnc, append(options, mail.WithTLSPolicy(mail.NoTLS))
	default:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	number, _ := strconv.Atoi(cmp.Or(server.Port(), port)) // url.Parse allows only digits.
	options = append(options, mail.WithPort(number))
	if server.User != nil {
		password, _ := server.User.Password()
		options = append(options, mail.WithSMTPAuth(auth), mail.WithUsername(server.User.Username()), mail.WithPassword(password))
	}
	client, err := mail.NewClient(host, options...)
	if err != nil {
		return nil, err
	}

	return func(ctx context.Context, m Message) error {
		msg, err := compose(from, m)
		if err != nil {
			return err
		}
		err = client.DialAndSendWithContext(ctx, msg)
		if msg.IsDelivered() {
			return nil // A failed goodbye must not send it twice.
		}
		if refusal, ok := errors.AsType[*mail.SendError](err); ok && refusal.Reason == mail.ErrSMTPRcptTo && refusal.ErrorCode() >= 550 {
			return errors.Join(ErrUndeliverable, err)
		}
		return err
	}, nil
}
