package api

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

type keyList struct {
	Keys []platform.Key `json:"keys"`
}

func (s *server) keys(c echo.Context, caller platform.Caller) error {
	keys, err := s.core.Keys(c.Request().Context(), caller)
	return ok(c, keyList{keys}, err)
}

// keyRequest keeps its fields raw, because null is a value too.
type keyRequest struct {
	Name      jsontext.Value `json:"name"`
	Scopes    jsontext.Value `json:"scopes"`
	BudgetCap jsontext.Value `json:"budget_cap_credits"`
}

func (s *server) issueKey(c echo.Context, caller platform.Caller) error {
	request, err := decode[keyRequest](c)
	var name string
	switch {
	case err != nil:
		return err
	case request.Name != nil && (request.Name.Kind() != '"' || json.Unmarshal(request.Name, &name) != nil):
		return envelope.Invalid("name must be a string, or be left out.")
	case request.Scopes != nil:
		return envelope.Invalid("Keys carry no scopes: each one reaches every product that is served. Leave scopes out.")
	case request.BudgetCap != nil:
		return envelope.Invalid("A key has no spending cap of its own: the account's balance is the bound. Leave budget_cap_credits out.")
	}
	key, replayed, err := s.core.IssueKey(c.Request().Context(), caller, name, marker(c))
	return created(c, key, replayed, err)
}

func (s *server) revokeKey(c echo.Context, caller platform.Caller) error {
	return empty(c, http.StatusNoContent, s.core.RevokeKey(c.Request().Context(), caller, web.Param(c, "key_id")))
}

func (s *server) rotateKey(c echo.Context) error {
	key, replayed, err := s.core.RotateKey(c.Request().Context(), platform.Rotation{
		Credential: web.Bearer(c.Request().Header), RequestID: web.RequestID(c), KeyID: web.Param(c, "key_id"), Marker: marker(c),
	})
	return created(c, key, replayed, err)
}
