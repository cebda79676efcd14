package platform

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/token"
)

const sessionLifetime = 24 * time.Hour

var errDeadLink = envelope.New(envelope.InvalidKey, "This login link is invalid, has been used, has expired or was replaced by a newer one. Ask for a new link.")

// LoginLinkEmail returns the address that a login link was mailed to, and spends
// nothing. Shown first, it keeps someone who was sent a stranger's link from
// logging in to the stranger's account and paying for it.
func (c *Core) LoginLinkEmail(ctx context.Context, p Principal, linkToken string) (email string, err error) {
	if err := c.authorize(ctx, p, ActionGetLoginLinkEmail); err != nil {
		return "", err
	}
	err = c.pool.QueryRow(ctx, `
		SELECT email FROM platform.login_tokens JOIN platform.accounts USING (account_id)
		WHERE token_hash = $1 AND expires_at > $2`, hashToken(strings.TrimSpace(linkToken)), c.now()).Scan(&email)
	if errors.Is(err, pgx.ErrNoRows) {
		err = errDeadLink
	}
	return email, err
}

// OpenSession spends the token of a login link.
func (c *Core) OpenSession(ctx context.Context, p Principal, r apitypes.SessionRequest) (none apitypes.SessionResponse, err error) {
	if err := c.authorize(ctx, p, ActionOpenSession); err != nil {
		return none, err
	}
	now, linkHash := c.now(), hashToken(strings.TrimSpace(r.Token))
	// A JWT counts in seconds.
	session := apitypes.Session{CreatedAt: now.Truncate(time.Second), ExpiresAt: now.Truncate(time.Second).Add(sessionLifetime)}
	err = postgres.InTx(ctx, c.pool, func(tx *postgres.Tx) error {
		// The account is locked before its link, as everywhere else.
		err := tx.QueryRow(ctx, `SELECT account_id FROM platform.login_tokens WHERE token_hash = $1 AND expires_at > $2`, linkHash, now).Scan(&session.AccountID)
		if err != nil {
			return err
		}
		ch, err := c.lock(ctx, tx, Principal{actor: actorSession, requestID: p.requestID}, session.AccountID)
		if err != nil {
			return err
		}
		tx.Queue(`UPDATE platform.accounts SET proven_at = $2 WHERE account_id = $1 AND proven_at IS NULL`, session.AccountID, now)
		if err := tx.QueryRow(ctx, `DELETE FROM platform.login_tokens WHERE token_hash = $1 RETURNING account_id`, linkHash).Scan(nil); err != nil {
			return err
		}
		session.Token = c.sessions.Sign(token.Claims{Subject: session.AccountID, ID: rand.Text(), ExpiresAt: session.ExpiresAt})
		tx.Queue(`INSERT INTO platform.owner_sessions (account_id, token_hash, expires_at) VALUES ($1, $2, $3)`,
			session.AccountID, hashToken(session.Token), session.ExpiresAt)
		ch.record(apitypes.EventLoggedIn, "")
		return nil
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return none, errDeadLink
	}
	return apitypes.SessionResponse{Session: session}, err
}

// LogOut ends the principal's session.
func (c *Core) LogOut(ctx context.Context, p Principal) error {
	return c.changeOwn(ctx, p, ActionLogOut, func(ch change) error {
		ch.tx.Queue(`DELETE FROM platform.owner_sessions WHERE account_id = $1 AND token_hash = $2`, p.accountID, p.sessionHash)
		ch.record(apitypes.EventLoggedOut, "")
		return nil
	})
}
