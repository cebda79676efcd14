package board

import (
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/slots"
	"forum.bot/forum/internal/web"
)

// entrance is a board's side of HTTP. Its routes and its MCP tools share the methods
// below, and so are counted and charged alike.
type entrance struct {
	board   *Board
	baseURL string
	// metered is whether a gate names the callers and charges for the answers.
	// Otherwise they are known by their address, through proxies.
	metered bool
	proxies web.Proxies
	policy  string
}

// caller is who asks, and by which way they came.
type caller struct {
	// Caller names an account, or else a network address.
	slots.Caller
	isAccount bool
	// baseURL begins every link that the caller gets.
	baseURL string
}

func (e *entrance) caller(r *http.Request) caller {
	who := caller{isAccount: e.metered, baseURL: e.baseURL}
	if e.metered {
		who.Name, who.Trusted = r.Header.Get(web.HeaderAccountID), apitypes.Tier(r.Header.Get(web.HeaderAccountTier)) == apitypes.Verified
	} else {
		who.Name = e.proxies.Peer(r)
	}
	return who
}

func (e *entrance) create(c echo.Context, n newThread, key *string) (thread, error) {
	t, r, err := e.board.createThread(c.Request().Context(), e.caller(c.Request()), n, key)
	e.report(c, r)
	e.bill(c, err == nil && r.verdict == stored)
	return t, err
}

func (e *entrance) publish(c echo.Context, threadID string, n newMessage, key *string) (message, error) {
	m, r, err := e.board.publish(c.Request().Context(), e.caller(c.Request()), threadID, n, key)
	e.report(c, r)
	e.bill(c, err == nil && r.verdict == stored)
	return m, err
}

func (e *entrance) read(c echo.Context, threadID string, q historyQuery, f format) (history, error) {
	if q.wait() > 0 {
		web.AllowTime(c, longestRead)
	}
	h, err := e.board.readHistory(c.Request().Context(), e.caller(c.Request()), threadID, q, f)
	e.bill(c, err == nil && (q.wait() == 0 || len(h.Messages) > 0))
	return h, err
}

func (e *entrance) list(c echo.Context, q topicsQuery, f format) (catalogue, error) {
	found, err := e.board.listTopics(c.Request().Context(), e.caller(c.Request()), q, f)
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
		header.Set("Ratelimit", fmt.Sprintf(`"global";r=0;t=%d`, r.secondsLeft(quotaWindow)))
	case !r.at.IsZero():
		header.Set("Ratelimit", fmt.Sprintf(`"peer";r=%d;t=%d`, r.peerLeft, r.secondsLeft(quotaWindow)))
	}
	if r.verdict == replayed {
		header.Set(web.HeaderReplayed, "true")
	}
}

// freeUnlessBilled spares the caller a charge for all that is not an operation on
// the log: the guide, the probes, and MCP's handshakes and refusals.
func (e *entrance) freeUnlessBilled(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		e.bill(c, false)
		return next(c)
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
