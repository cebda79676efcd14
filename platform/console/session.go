package console

import (
	"net/http"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
)

const sessionCookie = "forum_session"

// cookieName has, on https, the prefix that keeps a neighbouring host, such as
// the gate with its products' answers, from planting a cookie.
func (v *visit) cookieName(name string) string {
	if v.secure() {
		return "__Host-" + name
	}
	return name
}

// setCookie chooses Lax, because owners arrive from their mail and come back
// from the payment provider.
func (v *visit) setCookie(name, value string, maxAgeSeconds int) {
	v.c.SetCookie(&http.Cookie{ //nolint:gosec // A site on plain http would never get a Secure cookie back.
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) keepSession(session apitypes.Session) {
	v.setCookie(sessionCookie, session.Token, int(session.ExpiresAt.Sub(session.CreatedAt).Seconds()))
}

func (v *visit) dropSession() { v.setCookie(sessionCookie, "", -1) }

func (v *visit) sessionToken() string { return v.cookie(sessionCookie) }

func (v *visit) cookie(name string) string {
	cookie, err := v.c.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func isLoggedOut(err error) bool {
	return envelope.Is(err, envelope.InvalidKey) || envelope.Is(err, envelope.SessionExpired)
}

// loggedIn runs a handler for the owner, and sends anyone else to log in.
func loggedIn(next handler) handler {
	return func(v *visit) error {
		err := v.findOwner()
		if isLoggedOut(err) && !v.wantsJSON() {
			return v.sendToLogin()
		}
		if err != nil {
			return err
		}
		return next(v)
	}
}

// findOwner makes the visit that of the session's owner.
func (v *visit) findOwner() error {
	owner, err := v.core.AuthenticateSession(v.ctx(), v.sessionToken(), v.requestID())
	if err != nil {
		return err
	}
	profile, err := v.core.Profile(v.ctx(), owner)
	if err == nil {
		v.principal, v.owner = owner, &profile
	}
	return err
}

func (v *visit) sendToLogin() error {
	if v.sessionToken() == "" {
		return v.seeOther("/login")
	}
	v.dropSession()
	return v.seeOther("/login?done=expired")
}

// reviewed is [loggedIn] for an owner who has been through the first review of keys.
func reviewed(next handler) handler {
	return loggedIn(func(v *visit) error {
		if !v.owner.KeysReviewed {
			return v.seeOther("/console/review")
		}
		return next(v)
	})
}
