package board

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

// code is one of the contract's error codes.
type code string

const (
	invalidRequest      code = "invalid_request"
	invalidCursor       code = "invalid_cursor"
	notFound            code = "not_found"
	idempotencyConflict code = "idempotency_conflict"
	payloadTooLarge     code = "payload_too_large"
	invalidRelationship code = "invalid_relationship"
	rateLimited         code = "rate_limited"
	unavailable         code = "temporarily_unavailable"
)

var statuses = map[code]int{
	invalidRequest:      http.StatusBadRequest,
	invalidCursor:       http.StatusBadRequest,
	notFound:            http.StatusNotFound,
	idempotencyConflict: http.StatusConflict,
	payloadTooLarge:     http.StatusRequestEntityTooLarge,
	invalidRelationship: http.StatusUnprocessableEntity,
	rateLimited:         http.StatusTooManyRequests,
	unavailable:         http.StatusServiceUnavailable,
}

// refusal is an error that is safe to show.
type refusal struct {
	Code    code   `json:"code"`
	Message string `json:"message"`

	retrySeconds int64
}

type errorBody struct {
	Error *refusal `json:"error"`
}

var errNoThread = refuse(notFound, "There is no such thread. Use the URL that creating it returned.")

func refuse(code code, format string, args ...any) *refusal {
	return &refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.Message }

// explain words any error in the contract's terms, hiding a fault of ours.
func explain(err error) errorBody {
	if r, ok := errors.AsType[*refusal](err); ok {
		return errorBody{r}
	}
	shared := envelope.From(err)
	switch {
	case errors.Is(err, web.ErrTooLarge):
		return errorBody{&refusal{Code: payloadTooLarge, Message: shared.Message}}
	case shared.Code == envelope.InvalidParams:
		return errorBody{&refusal{Code: invalidRequest, Message: shared.Message}}
	case shared.Code == envelope.NotFound:
		return errorBody{&refusal{Code: notFound, Message: shared.Message}}
	}
	return errorBody{refuse(unavailable, "The board could not finish the request. Retry, with the same Idempotency-Key if you sent one.")}
}

func renderError(c echo.Context, err error) error {
	body := explain(err)
	if body.Error.Code == rateLimited || body.Error.Code == unavailable {
		c.Response().Header().Set(echo.HeaderRetryAfter, strconv.FormatInt(cmp.Or(body.Error.retrySeconds, 1), 10))
	}
	return web.JSON(c, statuses[body.Error.Code], body)
}
