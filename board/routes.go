package board

import (
	"cmp"
	_ "embed" // for the OpenAPI document
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

//go:embed openapi.json
var openAPI []byte

// specURL is the server that openapi.json names.
const specURL = "http://127.0.0.1:8083"

// entrance is one way into the board, with its own links and global quota.
type entrance struct {
	board   *Board
	name    string
	baseURL string
	peer    func(*http.Request) string
	// metered is whether a gate charges for the answers.
	metered bool
	policy  string
}

// Handler returns the anonymous listener.
func (b *Board) Handler(baseURL string, proxies web.Proxies) *echo.Echo {
	return (&entrance{board: b, name: "board", baseURL: baseURL, peer: proxies.Peer}).router()
}

// Product returns the board as the gate calls it. It believes the account that
// a request names, so nothing but the gate may reach it.
func (b *Board) Product(baseURL string) http.Handler {
	account := func(r *http.Request) string { return r.Header.Get(web.HeaderAccountID) }
	return (&entrance{board: b, name: "board_product", baseURL: baseURL, peer: account, metered: true}).router()
}

func (e *entrance) router() *echo.Echo {
	config := e.board.config
	e.policy = fmt.Sprintf(`"peer";q=%d;w=%.0[3]f, "global";q=%[2]d;w=%.0[3]f`, config.PeerWrites, config.GlobalWrites, quotaWindow.Seconds())

	router := web.NewRouter(web.Options{Name: e.name, SpecURL: e.baseURL + "/openapi.json", Log: config.Log, Render: renderError})
	router.Pre(neverStored)
	router.GET("/", e.getGuide)
	router.GET("/openapi.json", web.ServeSpec(openAPI, specURL, e.baseURL))
	router.GET("/healthz", live)
	router.GET("/readyz", e.ready)
	router.GET("/topics", e.getTopics)
	router.POST("/t", e.postThread)
	router.GET("/t/:thread", e.getHistory)
	router.POST("/t/:thread", e.postMessage)
	router.GET("/t/:thread/m/:message", e.getMessage)
	return router
}

// neverStored keeps caches from keeping an answer, and browsers from taking it for HTML.
func neverStored(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		header := c.Response().Header()
		header[echo.HeaderCacheControl], header[echo.HeaderXContentTypeOptions] = []string{"no-store"}, []string{"nosniff"}
		return next(c)
	}
}

func (e *entrance) caller(r *http.Request) caller {
	return caller{baseURL: e.baseURL, entrance: e.name, peer: e.peer(r)}
}

// waive tells the gate, if there is one, that the answer is free.
func (e *entrance) waive(header http.Header) {
	if e.metered {
		header.Set(web.HeaderUnits, "0")
	}
}

type health struct {
	Status string `json:"status"`
}

func live(c echo.Context) error { return web.JSON(c, http.StatusOK, health{"ok"}) }

// ready takes no admission slot: a probe must neither shed a request nor be shed.
func (e *entrance) ready(c echo.Context) error {
	if _, err := e.board.probes.Do(struct{}{}); err != nil {
		return err
	}
	return live(c)
}

func (e *entrance) getTopics(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	q, queryErr := parseTopicsQuery(c.QueryParams())
	if err := cmp.Or(formatErr, queryErr); err != nil {
		return err
	}
	_, body, err := e.board.listTopics(c.Request().Context(), e.caller(c.Request()), q, f)
	if err != nil {
		return err
	}
	return f.send(c, http.StatusOK, body)
}

func (e *entrance) getHistory(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	q, queryErr := parseHistoryQuery(c.QueryParams())
	threadID, threadErr := parseThread(c.Param("thread"))
	if err := cmp.Or(formatErr, queryErr, threadErr); err != nil {
		return err
	}
	if q.wait() > 0 {
		allowWait(c)
	}
	h, body, err := e.board.readHistory(c.Request().Context(), e.caller(c.Request()), threadID, q, f)
	if err != nil {
		return err
	}
	if q.wait() > 0 && len(h.Messages) == 0 {
		e.waive(c.Response().Header())
	}
	return f.send(c, http.StatusOK, body)
}

// allowWait moves the server's write deadline past the longest wait.
func allowWait(c echo.Context) {
	deadline := time.Now().Add(maxWaitSeconds*time.Second + 2*requestTimeout)
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(deadline) // Behind the gate there is none to move.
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
	return respond(c, f, http.StatusOK, m)
}

func (e *entrance) postThread(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	n, bodyErr := decodeBody[newThread](c)
	if err := cmp.Or(formatErr, bodyErr); err != nil {
		return err
	}
	t, r, err := e.board.createThread(c.Request().Context(), e.caller(c.Request()), n, idempotencyKey(c))
	e.reportQuota(c.Response().Header(), r)
	if err != nil {
		return err
	}
	e.reportCreated(c.Response().Header(), r, t.URL)
	return respond(c, f, http.StatusCreated, t)
}

func (e *entrance) postMessage(c echo.Context) error {
	f, formatErr := negotiate(c, false)
	n, bodyErr := decodeBody[newMessage](c)
	threadID, threadErr := parseThread(c.Param("thread"))
	if err := cmp.Or(formatErr, bodyErr, threadErr); err != nil {
		return err
	}
	m, r, err := e.board.publish(c.Request().Context(), e.caller(c.Request()), threadID, n, idempotencyKey(c))
	e.reportQuota(c.Response().Header(), r)
	if err != nil {
		return err
	}
	e.reportCreated(c.Response().Header(), r, m.URL)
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

// reportQuota shows the global count only when it is spent, since it would tell
// how busy the unlisted threads are.
func (e *entrance) reportQuota(header http.Header, r receipt) {
	header.Set("Ratelimit-Policy", e.policy)
	switch {
	case r.verdict == globalLimited:
		header.Set("Ratelimit", fmt.Sprintf(`"global";r=0;t=%d`, r.resetSeconds()))
	case !r.at.IsZero():
		header.Set("Ratelimit", fmt.Sprintf(`"peer";r=%d;t=%d`, r.peerLeft, r.resetSeconds()))
	}
}

func (e *entrance) reportCreated(header http.Header, r receipt, location string) {
	header.Set(echo.HeaderLocation, location)
	if r.verdict == replayed {
		header.Set(web.HeaderReplayed, "true")
		e.waive(header)
	}
}
