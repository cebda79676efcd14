// Package gate is the data plane: it admits, forwards and charges product calls.
//
// A charge is committed before the answer that it pays for is released. Keys are
// checked against a replica in memory; a gate that cannot keep that replica
// current, or cannot charge, answers 503 rather than serve on trust.
package gate

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/links"
	"forum.bot/forum/internal/periodic"
	"forum.bot/forum/internal/slots"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/ledger"
)

// queryTimeout bounds a query that a request makes by itself, outside any batch.
const queryTimeout = 5 * time.Second

var replicaLag = promauto.NewGauge(prometheus.GaugeOpts{
	Name: "forum_replica_lag_seconds", Help: "Time since this gate last heard from the entitlement master. Past 10 it answers 503.",
})

// Config is what a gate is told at start.
type Config struct {
	// CheckLease fails while the gate may not know every price that is quoted. A gate
	// that is the only node can leave it out.
	CheckLease func() error
	Links      *links.Links
	// ServiceKey checks service tokens, and OAuthKey access tokens. SessionKey ties an
	// MCP server's session to an account.
	ServiceKey, OAuthKey, SessionKey keyring.Key
	// RateUntrusted and RateVerified are calls a minute for one account; 0 is no limit.
	// A network address has the first for its calls without a key.
	RateUntrusted, RateVerified int
	// Proxies may say which address that is.
	Proxies web.Proxies
	// CallDays is how long call records are kept.
	CallDays int
	// Builtin serves the product whose fulfillment is builtin.
	Builtin http.Handler
	Log     *slog.Logger
	Now     func() time.Time
}

// Gate is one node's data plane.
type Gate struct {
	Config

	pool             *pgxpool.Pool
	shelf            shelf
	replica          *entitlement.Replica
	accessTokens     entitlement.GrantToken
	services         *services
	rates, peerRates *rates
	// bodies counts the bytes of the large requests that are in memory.
	bodies         *slots.Pool
	charger        *ledger.Charger
	inFlight       inFlight
	closedSessions closedSessions
	tallies        tallies
}

// New returns a gate that is ready to serve, for as long as [Gate.Run] runs. It has
// nothing on sale before [Gate.Prepare].
func New(ctx context.Context, pool *pgxpool.Pool, config Config) (*Gate, error) {
	if config.CheckLease == nil {
		config.CheckLease = func() error { return nil }
	}
	book, err := ledger.New(ctx, pool)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		Config: config, pool: pool,
		replica:      entitlement.NewReplica(pool, config.Now),
		accessTokens: entitlement.NewGrantTokens(config.OAuthKey).Access,
		services:     newServices(config.ServiceKey),
		rates:        newRates(), peerRates: newRates(),
		bodies:         slots.New(maxBodiesBytes, 0),
		charger:        book.NewCharger(config.Now),
		inFlight:       inFlight{calls: map[*exchange]struct{}{}, afterCut: afterCut},
		closedSessions: newClosedSessions(pool),
		tallies:        tallies{bySlug: map[string]*tally{}},
	}
	g.shelf.changed = make(chan struct{}, 1)
	g.stock(nil)
	return g, g.sync(ctx)
}

// Run follows the master, keeps the ledger and watches the products until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	tasks := []periodic.Task{
		{Name: "follow entitlements", Every: entitlement.SyncEvery, Timeout: 2 * time.Second, Do: g.sync},
		{Name: "cut blocked calls", Every: recheckEvery, Timeout: 5 * time.Second, Do: g.cutBlocked},
		{Name: "prune closed sessions", Every: time.Minute, Timeout: 30 * time.Second, Do: g.closedSessions.prune},
		{Name: "store statistics", Every: storeEvery, Timeout: 5 * time.Second, Do: g.storeStatistics},
		{Name: "prune statistics", Every: time.Hour, Timeout: time.Minute, Do: g.pruneStatistics},
	}
	var running sync.WaitGroup
	running.Go(func() { g.charger.Run(ctx, g.Log, g.CallDays) })
	running.Go(func() { g.watchUpstreams(ctx) })
	periodic.RunAll(ctx, g.Log, tasks...)
	g.storeLastStatistics(ctx)
	running.Wait()
}

// sync learns of revocations. The replica goes last, so that its lag vouches for
// the service tokens too.
func (g *Gate) sync(ctx context.Context) error {
	defer func() { replicaLag.Set(g.replica.Lag().Seconds()) }()
	if err := g.services.sync(ctx, g.pool); err != nil {
		return err
	}
	return g.replica.Sync(ctx)
}

// Ready returns an error while the gate refuses calls, because it cannot check keys
// or cannot charge.
func (g *Gate) Ready() error {
	if g.replica.Lag() > entitlement.MaxLag {
		return entitlement.ErrStale
	}
	return g.charger.Ready()
}
