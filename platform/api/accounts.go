package api

import (
	"math"
	"strconv"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

type signupRequest struct {
	Identity struct {
		Type  string `json:"type"`
		Email string `json:"email"`
	} `json:"identity"`
	TermsVersion string `json:"tos_version"`
}

func (s *server) signUp(c echo.Context) error {
	request, err := decode[signupRequest](c)
	if err != nil {
		return err
	}
	if request.Identity.Type != "email" {
		return envelope.Invalid(`identity.type must be "email", with the address in identity.email. "oauth" is reserved and not served yet.`)
	}
	welcome, replayed, err := s.core.SignUp(c.Request().Context(), platform.Signup{
		Email: request.Identity.Email, TermsVersion: request.TermsVersion,
		Marker: marker(c), Peer: s.proxies.Peer(c.Request()), RequestID: web.RequestID(c),
	})
	return created(c, welcome, replayed, err)
}

func (s *server) account(c echo.Context, caller platform.Caller) error {
	account, err := s.core.Account(c.Request().Context(), caller)
	return ok(c, account, err)
}

func (s *server) usage(c echo.Context, caller platform.Caller) error {
	usage, err := s.core.Usage(c.Request().Context(), caller)
	return ok(c, usage, err)
}

type eventList struct {
	Events []platform.Event `json:"events"`
	Page   page             `json:"page"`
}

func (s *server) events(c echo.Context, caller platform.Caller) error {
	size, err := pageSize(c)
	if err != nil {
		return err
	}
	before, err := number(c, "before", 0, math.MaxInt64)
	if err != nil {
		return err
	}
	var list eventList
	list.Events, err = s.core.Events(c.Request().Context(), caller, before, size)
	if n := len(list.Events); n > 0 && list.Events[n-1].Number > 1 {
		list.Page = s.nextPage(c, strconv.FormatInt(list.Events[n-1].Number, 10), size)
	}
	return ok(c, list, err)
}

func (s *server) inspect(c echo.Context, caller platform.Caller) error {
	dossier, err := s.core.Inspect(c.Request().Context(), caller, web.Param(c, "account"))
	return ok(c, dossier, err)
}
