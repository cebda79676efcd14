package platform

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"hash/crc32"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
)

const (
	// LinkLifetime is how long a login link works.
	LinkLifetime  = 15 * time.Minute
	loginsPerHour = 5
	loginsPerDay  = 20
)

// RequestLogin has a login link mailed to an address, if it has an account. It
// does the same work either way, so that neither its answer nor its timing tells.
func (c *Core) RequestLogin(ctx context.Context, p Principal, r apitypes.LoginRequest) error {
	if err := c.authorize(ctx, p, ActionRequestLogin); err != nil {
		return err
	}
	address, err := parseAddress("email", r.Email)
	if err != nil {
		return err
	}
	return postgres.InPgxTx(ctx, c.pool, func(tx *postgres.Tx, jobsTx pgx.Tx) error {
		return c.queueLoginMail(ctx, tx, jobsTx, address, loginMail{RequestID: p.requestID})
	})
}

func (c *Core) queueLoginMail(ctx context.Context, tx *postgres.Tx, jobsTx pgx.Tx, to address, job loginMail) error {
	err := c.count(ctx, tx, 1,
		limit{"login links an hour for one address", to.key, loginsPerHour, time.Hour},
		limit{"login links a day for one address", to.key, loginsPerDay, day})
	if err != nil {
		return err
	}
	err = tx.QueryRow(ctx, `SELECT coalesce((SELECT account_id FROM platform.accounts WHERE email_key = $1), '')`, to.key).Scan(&job.AccountID)
	if err != nil {
		return err
	}
	_, err = c.jobs.InsertTx(ctx, jobsTx, job, nil)
	return err
}

// loginMail is the job that mails a link. AccountID is empty for an unknown
// address, which is so never stored.
type loginMail struct {
	AccountID string `json:"account_id"`
	RequestID string `json:"request_id"`
	// Consent is the ticket that the link leads back to, if any.
	Consent string `json:"consent,omitempty"`
}

func (loginMail) Kind() string { return "login_mail" }

type loginMailer struct {
	river.WorkerDefaults[loginMail]
	mailSender
	// turns keeps one account's mails in the order of their links, so that the
	// last to arrive is the one that works.
	turns [64]sync.Mutex
}

// Work mints the token as it sends, so that no job holds one and its quarter of
// an hour is not spent in the queue.
func (m *loginMailer) Work(ctx context.Context, job *river.Job[loginMail]) error {
	if job.Args.AccountID == "" {
		return nil
	}
	turn := &m.turns[int(crc32.ChecksumIEEE([]byte(job.Args.AccountID)))%len(m.turns)]
	turn.Lock()
	defer turn.Unlock()

	c, linkToken := m.core, rand.Text()+rand.Text()
	var email string
	// FOR SHARE waits out a change of address, which would otherwise miss this link.
	err := c.pool.QueryRow(ctx, `
		WITH account AS (
			SELECT account_id, email FROM platform.accounts WHERE account_id = $1 AND closed_at IS NULL FOR SHARE
		), minted AS (
			INSERT INTO platform.login_tokens (account_id, token_hash, expires_at, consent) SELECT account_id, $2, $3, $4 FROM account
			ON CONFLICT (account_id) DO UPDATE SET token_hash = $2, expires_at = $3, consent = $4
		)
		SELECT email FROM account`, job.Args.AccountID, hashToken(linkToken), c.now().Add(LinkLifetime), job.Args.Consent).Scan(&email)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return m.deliver(ctx, email, mailContent{
		Subject: "Log in to " + c.SellerName,
		Lead:    "Use this link to log in to your account at " + c.SellerName + ". It works once, for 15 minutes.",
		Button:  "Log in", URL: c.Links.Site + "/login/confirm?token=" + linkToken,
		Closing: "If you did not ask for it, ignore this mail. Do not pass the link on, not even to an agent: whoever has it controls the account.",
	})
}

func hashToken(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}
