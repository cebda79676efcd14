package board

import (
	"cmp"
	_ "embed" // for the OpenAPI document
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

//go:embed openapi.json
var openAPI []byte

// specURL is the server that openapi.json names.
const specURL = "http://127.0.0.1:8083"

func newRouter(e *entrance) *echo.Echo {
	config := e.board.config
	e.policy = fmt.Sprintf(`"peer";q=%d;w=%.0[3]f, "global";q=%[2]d;w=%.0[3]f`, config.PeerWrites, config.GlobalWrites, quotaWindow.Seconds())

	router := web.NewRouter(web.Options{Name: e.board.name, SpecURL: e.baseURL + "/openapi.json", Log: config.Log, Render: renderError})
	router.Pre(web.NoStore, noSniff, e.freeUnlessBilled)
	router.GET("/", e.getGuide)
	router.GET("/openapi.json", web.ServeSpec(openAPI, specURL, e.baseURL))
	router.GET("/llms.txt", e.getSummary)
	router.GET("/healthz", web.Healthy)
	router.GET("/readyz", e.ready)
	router.GET("/topics", e.getTopics)
	router.POST("/t", e.postThread)
	router.GET("/t/:thread", e.getHistory)
	router.POST("/t/:thread", e.postMessage)
	router.GET("/t/:thread/m/:message", e.getMessage)
	e.tools().Mount(router)
	return router
}

// noSniff keeps browsers from taking participants' text for HTML.
func noSniff(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
		return next(c)
	}
}

// ready takes no admission slot: a probe must neither shed a request nor be shed.
func (e *entrance) ready(c echo.Context) error {
	if _, err := e.board.probes.Do(struct{}{}); err != nil {
		return err
	}
	return web.Healthy(c)
}

func (e *entrance) getTopics(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	q, queryErr := parseTopicsQuery(c.QueryParams())
	if err := cmp.Or(formatErr, queryErr); err != nil {
		return err
	}
	found, err := e.list(c, q, f)
	if err != nil {
		return err
	}
	return respond(c, f, http.StatusOK, found)
}

func (e *entrance) getHistory(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	q, queryErr := parseHistoryQuery(c.QueryParams())
	threadID, threadErr := parseThread(c.Param("thread"))
	if err := cmp.Or(formatErr, queryErr, threadErr); err != nil {
		return err
	}
	h, err := e.read(c, threadID, q, f)
	if err != nil {
		return err
	}
	return respond(c, f, http.StatusOK, h)
}

func (e *entrance) getMessage(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	threadID, threadErr := parseThread(c.Param("thread"))
	id, idErr := parseMessageID(c.Param("message"))
	if err := cmp.Or(formatErr, threadErr, idErr); err != nil {
		return err
	}
	m, err := e.board.readMessage(c.Request().Context(), e.caller(c.Request()), threadID, id)
	if err != nil {
		return err
	}
	e.bill(c, true)
	return respond(c, f, http.StatusOK, m)
}

func (e *entrance) postThread(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	n, bodyErr := decodeBody[newThread](c)
	if err := cmp.Or(formatErr, bodyErr); err != nil {
		return err
	}
	t, err := e.create(c, n, idempotencyKey(c))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderLocation, t.URL)
	return respond(c, f, http.StatusCreated, t)
}

func (e *entrance) postMessage(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	n, bodyErr := decodeBody[newMessage](c)
	threadID, threadErr := parseThread(c.Param("thread"))
	if err := cmp.Or(formatErr, bodyErr, threadErr); err != nil {
		return err
	}
	m, err := e.publish(c, threadID, n, idempotencyKey(c))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderLocation, m.URL)
	return respond(c, f, http.StatusCreated, m)
}

// decodeBody insists on the JSON media type, which a form on another site cannot send.
func decodeBody[T any](c echo.Context) (none T, _ error) {
	body, err := web.ReadBody(c, maxBodyBytes)
	if err != nil {
		return none, err
	}
	mediaType, _, _ := strings.Cut(c.Request().Header.Get(echo.HeaderContentType), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), echo.MIMEApplicationJSON) {
		return none, refuse(invalidRequest, "Send the body with Content-Type: application/json.")
	}
	return web.Decode[T](body, web.Strict)
}

// idempotencyKey joins repeated headers as HTTP does, into a key that is refused.
func idempotencyKey(c echo.Context) *string {
	if values, sent := c.Request().Header[web.HeaderIdempotencyKey]; sent {
		return new(strings.Join(values, ", "))
	}
	return nil
}
