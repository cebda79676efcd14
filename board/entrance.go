package board

import (
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

// entrance is one way into the board, with its own links and global quota. Its
// routes and its MCP tools share the methods below, and so are counted and
// charged alike.
type entrance struct {
	board   *Board
	name    string
	baseURL string
	peer    func(*http.Request) string
	// metered is whether a gate charges for the answers.
	metered bool
	policy  string
}

func (e *entrance) caller(c echo.Context) caller {
	return caller{baseURL: e.baseURL, entrance: e.name, peer: e.peer(c.Request())}
}

func (e *entrance) create(c echo.Context, n newThread, key *string) (thread, error) {
	t, r, err := e.board.createThread(c.Request().Context(), e.caller(c), n, key)
	e.report(c, r)
	e.bill(c, err == nil && r.verdict == stored)
	return t, err
}

func (e *entrance) publish(c echo.Context, threadID string, n newMessage, key *string) (message, error) {
	m, r, err := e.board.publish(c.Request().Context(), e.caller(c), threadID, n, key)
	e.report(c, r)
	e.bill(c, err == nil && r.verdict == stored)
	return m, err
}

func (e *entrance) read(c echo.Context, threadID string, q historyQuery, f format) (history, error) {
	if q.wait() > 0 {
		web.AllowTime(c, longestRead)
	}
	h, err := e.board.readHistory(c.Request().Context(), e.caller(c), threadID, q, f)
	e.bill(c, err == nil && (q.wait() == 0 || len(h.Messages) > 0))
	return h, err
}

func (e *entrance) list(c echo.Context, q topicsQuery, f format) (catalogue, error) {
	found, err := e.board.listTopics(c.Request().Context(), e.caller(c), q, f)
	e.bill(c, err == nil)
	return found, err
}

// report puts a write's receipt in the headers. It shows the global count only
// when that is spent, since it would tell how busy the unlisted threads are.
func (e *entrance) report(c echo.Context, r receipt) {
	header := c.Response().Header()
	header.Set("Ratelimit-Policy", e.policy)
	switch {
	case r.verdict == globalLimited:
		header.Set("Ratelimit", fmt.Sprintf(`"global";r=0;t=%d`, r.resetSeconds()))
	case !r.at.IsZero():
		header.Set("Ratelimit", fmt.Sprintf(`"peer";r=%d;t=%d`, r.peerLeft, r.resetSeconds()))
	}
	if r.verdict == replayed {
		header.Set(web.HeaderReplayed, "true")
	}
}

// bill tells the gate, if there is one, whether to charge for the answer.
func (e *entrance) bill(c echo.Context, charge bool) {
	switch {
	case !e.metered:
	case charge:
		c.Response().Header().Del(web.HeaderUnits)
	default:
		c.Response().Header().Set(web.HeaderUnits, "0")
	}
}
