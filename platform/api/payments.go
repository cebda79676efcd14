package api

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

type paymentAnswer struct {
	Intent platform.Payment `json:"intent"`
}

type topUpRequest struct {
	AmountMinor *int64 `json:"amount_minor"`
	Currency    string `json:"currency"`
}

func (s *server) topUp(c echo.Context, caller platform.Caller) error {
	request, err := decode[topUpRequest](c)
	if err != nil {
		return err
	}
	if request.AmountMinor == nil {
		return envelope.Invalid("amount_minor is required: a whole number of the currency's minor unit, such as cents.")
	}
	payment, replayed, err := s.core.TopUp(c.Request().Context(), caller, *request.AmountMinor, request.Currency, marker(c))
	return created(c, paymentAnswer{payment}, replayed, err)
}

type tierAnswer struct {
	Tier apitypes.Tier `json:"tier"`
}

func (s *server) verify(c echo.Context, caller platform.Caller) error {
	// The route reads no field, but a retry must still be the same request.
	body, err := decode[jsontext.Value](c)
	if err != nil {
		return err
	}
	if body.Canonicalize() != nil {
		return envelope.Invalid("Send no body, or {}.")
	}
	payment, replayed, err := s.core.Verify(c.Request().Context(), caller, string(body), marker(c))
	if errors.Is(err, platform.ErrAlreadyVerified) {
		return ok(c, tierAnswer{apitypes.Verified}, nil)
	}
	return created(c, paymentAnswer{payment}, replayed, err)
}

type paymentList struct {
	Payments []platform.Payment `json:"payments"`
	Page     page               `json:"page"`
}

func (s *server) payments(c echo.Context, caller platform.Caller) error {
	size, err := pageSize(c)
	if err != nil {
		return err
	}
	payments, more, err := s.core.Payments(c.Request().Context(), caller, c.QueryParam("before"), size)
	list := paymentList{Payments: payments}
	if more {
		list.Page = s.nextPage(c, payments[len(payments)-1].IntentID, size)
	}
	return ok(c, list, err)
}

func (s *server) payment(c echo.Context, caller platform.Caller) error {
	payment, err := s.core.Payment(c.Request().Context(), caller, web.Param(c, "intent_id"))
	return ok(c, paymentAnswer{payment}, err)
}
