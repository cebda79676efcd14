package api

import (
	"bytes"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
)

const (
	maxBodyBytes    = 64 << 10
	defaultPageSize = 50
	maxPageSize     = 200
)

// readBody returns a body as JSON, whatever its Content-Type. None means {}.
func readBody(c echo.Context) ([]byte, error) {
	body, err := web.ReadBody(c, maxBodyBytes)
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	return body, err
}

// decode reads the body as a T. The contract's schemas allow fields that they do
// not name, but one of theirs in the wrong case would be dropped in silence.
func decode[T any](c echo.Context) (value T, err error) {
	body, err := readBody(c)
	if err != nil {
		return value, err
	}
	value, strictErr := web.Decode[T](body, web.Strict)
	if strictErr == nil {
		return value, nil
	}
	if value, err = web.Decode[T](body); err != nil {
		return value, err
	}
	if folded, err := web.Decode[T](body, json.MatchCaseInsensitiveNames(true)); err != nil || !reflect.DeepEqual(value, folded) {
		return value, strictErr
	}
	return value, nil
}

func marker(c echo.Context) string { return c.Request().Header.Get(web.HeaderIdempotencyKey) }

// number reads a query parameter from 1 to most, or returns fallback for none.
func number(c echo.Context, name string, fallback, most int64) (int64, error) {
	text := c.QueryParam(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 || n > most {
		return 0, envelope.Invalid("%s must be a whole number from 1 to %d.", name, most)
	}
	return n, nil
}

func pageSize(c echo.Context) (int, error) {
	n, err := number(c, "limit", defaultPageSize, maxPageSize)
	return int(n), err
}

// page says whether a list goes on, and where.
type page struct {
	HasMore bool   `json:"has_more"`
	NextURL string `json:"next_url,omitempty"`
}

func (s *server) nextPage(c echo.Context, before string, size int) page {
	return page{HasMore: true, NextURL: s.core.Links.API + c.Path() + "?before=" + before + "&limit=" + strconv.Itoa(size)}
}
