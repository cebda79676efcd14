package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

type loginRequest struct {
	Email string `json:"email"`
}

func (s *server) requestLogin(c echo.Context) error {
	request, err := decode[loginRequest](c)
	if err != nil {
		return err
	}
	return empty(c, http.StatusAccepted, s.core.RequestLogin(c.Request().Context(), request.Email, web.RequestID(c)))
}

type sessionRequest struct {
	Token string `json:"token"`
}

type sessionAnswer struct {
	Session platform.Session `json:"session"`
}

func (s *server) openSession(c echo.Context) error {
	request, err := decode[sessionRequest](c)
	if err != nil {
		return err
	}
	if request.Token == "" {
		return envelope.Invalid("token is required: it is what follows token= in the mailed link.")
	}
	session, err := s.core.OpenSession(c.Request().Context(), request.Token, web.RequestID(c))
	return created(c, sessionAnswer{session}, false, err)
}

func (s *server) logOut(c echo.Context, caller platform.Caller) error {
	return empty(c, http.StatusNoContent, s.core.LogOut(c.Request().Context(), caller))
}
