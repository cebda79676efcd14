package platform

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/token"
)

const sessionLifetime = 24 * time.Hour

// Session is an owner's login, in the only answer that holds its token.
type Session struct {
	Token     string    `json:"token"`
	AccountID string    `json:"account_id"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

var errDeadLink = envelope.New(envelope.InvalidKey, "This login link is invalid, has been used, has expired or was replaced by a newer one. Ask for a new link.")

// LinkAddress returns the address that a login link was mailed to, and spends
// nothing. Shown first, it keeps someone who was sent a stranger's link from
// logging in to the stranger's account and paying for it.
func (c *Core) LinkAddress(ctx context.Context, linkToken string) (email string, err error) {
	err = c.pool.QueryRow(ctx, `
		SELECT email FROM platform.login_tokens JOIN platform.accounts USING (account_id)
		WHERE token_hash = $1 AND expires_at > $2`, hashToken(strings.TrimSpace(linkToken)), c.now()).Scan(&email)
	if errors.Is(err, pgx.ErrNoRows) {
		err = errDeadLink
	}
	return email, err
}

// OpenSession spends the token of a login link.
func (c *Core) OpenSession(ctx context.Context, linkToken, requestID string) (Session, error) {
	now, linkHash := c.now(), hashToken(strings.TrimSpace(linkToken))
	// A JWT counts in seconds.
	session := Session{CreatedAt: now.Truncate(time.Second), ExpiresAt: now.Truncate(time.Second).Add(sessionLifetime)}
	err := postgres.InTx(ctx, c.pool, func(tx *postgres.Tx) error {
		// The account is locked before its link, as everywhere else.
		err := tx.QueryRow(ctx, `SELECT account_id FROM platform.login_tokens WHERE token_hash = $1 AND expires_at > $2`, linkHash, now).Scan(&session.AccountID)
		if err != nil {
			return err
		}
		if _, err := entitlement.Lock(ctx, tx, session.AccountID); err != nil {
			return err
		}
		tx.Queue(`UPDATE platform.accounts SET proven_at = $2 WHERE account_id = $1 AND proven_at IS NULL`, session.AccountID, now)
		if err := tx.QueryRow(ctx, `DELETE FROM platform.login_tokens WHERE token_hash = $1 RETURNING account_id`, linkHash).Scan(nil); err != nil {
			return err
		}
		session.Token = c.sessions.Sign(token.Claims{Subject: session.AccountID, ID: rand.Text(), ExpiresAt: session.ExpiresAt})
		tx.Queue(`INSERT INTO platform.owner_sessions (account_id, token_hash, expires_at) VALUES ($1, $2, $3)`,
			session.AccountID, hashToken(session.Token), session.ExpiresAt)
		record(tx, Caller{AccountID: session.AccountID, RequestID: requestID, actor: actorSession}, now, LoggedIn, "")
		return nil
	})
	if errors.Is(err, pgx.ErrNoRows) {
		err = errDeadLink
	}
	return session, err
}

// AuthenticateSession returns the caller who holds a session token.
func (c *Core) AuthenticateSession(ctx context.Context, sessionToken, requestID string) (Caller, error) {
	claims, err := c.sessions.Check(sessionToken, c.now())
	if err != nil && !errors.Is(err, token.ErrExpired) {
		return Caller{}, envelope.New(envelope.InvalidKey, "This is neither a key nor a session token. Send a whole one, as in Authorization: Bearer KEY.")
	}
	caller := Caller{AccountID: claims.Subject, RequestID: requestID, actor: actorSession, session: hashToken(sessionToken)}
	if err == nil {
		err = c.pool.QueryRow(ctx, `SELECT 1 FROM platform.owner_sessions WHERE account_id = $1 AND token_hash = $2`, caller.AccountID, caller.session).Scan(nil)
	}
	if errors.Is(err, token.ErrExpired) || errors.Is(err, pgx.ErrNoRows) {
		return Caller{}, envelope.New(envelope.SessionExpired, "This session has ended. Ask for a new login link.")
	}
	return caller, err
}

// LogOut ends the caller's session.
func (c *Core) LogOut(ctx context.Context, caller Caller) error {
	return c.changeAsOwner(ctx, caller, func(tx *postgres.Tx) error {
		tx.Queue(`DELETE FROM platform.owner_sessions WHERE account_id = $1 AND token_hash = $2`, caller.AccountID, caller.session)
		record(tx, caller, c.now(), LoggedOut, "")
		return nil
	})
}
