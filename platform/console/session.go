package console

import (
	"net/http"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
)

// cookieName has, on https, the prefix that keeps a neighbouring host, such as
// the gate with its products' answers, from planting a session.
func (v *visit) cookieName() string {
	if v.secure() {
		return "__Host-forum_session"
	}
	return "forum_session"
}

// setCookie chooses Lax, because owners arrive from their mail and come back
// from the payment provider.
func (v *visit) setCookie(token string, maxAgeSeconds int) {
	v.c.SetCookie(&http.Cookie{ //nolint:gosec // A site on plain http would never get a Secure cookie back.
		Name: v.cookieName(), Value: token, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) keepSession(session apitypes.Session) {
	v.setCookie(session.Token, int(session.ExpiresAt.Sub(session.CreatedAt).Seconds()))
}

func (v *visit) dropSession() { v.setCookie("", -1) }

func (v *visit) sessionToken() string {
	cookie, err := v.c.Cookie(v.cookieName())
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
		owner, err := v.core.AuthenticateSession(v.ctx(), v.sessionToken(), v.requestID())
		if isLoggedOut(err) && !v.wantsJSON() {
			return v.sendToLogin()
		}
		if err != nil {
			return err
		}
		profile, err := v.core.Profile(v.ctx(), owner)
		if err != nil {
			return err
		}
		v.principal, v.owner = owner, &profile
		return next(v)
	}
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
