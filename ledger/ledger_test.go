package ledger_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/testkit/clocktest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const (
	day      = 24 * time.Hour
	callDays = 30
	// patience bounds a wait for what is sure to happen, and moment one for what is sure not to.
	patience = 30 * time.Second
	moment   = 50 * time.Millisecond
)

// book is a ledger on its own database, which is audited when the test ends. It
// has several shards, so that no statement can do without naming one.
type book struct {
	*ledger.Ledger
	t     *testing.T
	pool  *pgxpool.Pool
	clock *clocktest.Clock
	node  *ledger.Charger
}

func newBook(t *testing.T) *book {
	t.Helper()
	return newBookAt(t, testdb.ShardedURL)
}

func newBookAt(t *testing.T, url func(testing.TB) string) *book {
	t.Helper()
	t.Parallel()
	b := &book{t: t, pool: testdb.Open(t, url(t)), clock: clocktest.New(time.Date(2026, 3, 31, 23, 0, 0, 0, time.UTC))}
	b.connect()
	t.Cleanup(func() {
		assert.Empty(t, b.audit())
		assert.NoError(t, b.Post(context.WithoutCancel(t.Context())))
		assert.Empty(t, b.audit(), "after posting")
	})
	return b
}

// connect starts the book's node, as a process does.
func (b *book) connect() {
	var err error
	b.Ledger, err = ledger.New(b.t.Context(), b.pool)
	require.NoError(b.t, err)
	b.node = b.NewCharger(b.clock.Now)
}

// linkedNode returns another node, whose way to the database can be broken.
func (b *book) linkedNode() (*ledger.Charger, *testdb.Link) {
	link := testdb.NewLink(b.t, b.pool.Config().ConnString())
	return b.through(link.URL).node, link
}

// through returns the book as it is seen through another pool.
func (b *book) through(url string) *book {
	other := &book{t: b.t, pool: testdb.Open(b.t, url), clock: b.clock}
	other.connect()
	return other
}

// read runs a reader in a snapshot.
func read[T any](b *book, reader func(context.Context, *postgres.Tx) (T, error)) (result T) {
	ctx := context.WithoutCancel(b.t.Context())
	require.NoError(b.t, postgres.InSnapshot(ctx, b.pool, func(tx *postgres.Tx) (err error) {
		result, err = reader(ctx, tx)
		return err
	}))
	return result
}

func (b *book) audit() []ledger.Finding { return read(b, b.Audit) }

func (b *book) usage(accountID string) []apitypes.Usage {
	return read(b, func(ctx context.Context, tx *postgres.Tx) (ledger.UsageRows, error) {
		return b.Usage(ctx, tx, accountID, time.Time{}, nil, 10_000)
	}).List()
}

// calls follows the list of an account's records to its end.
func (b *book) calls(accountID string, filter ledger.CallFilter, limit int) []apitypes.Call {
	all := []apitypes.Call{}
	for {
		calls, next, err := b.Calls(b.t.Context(), accountID, filter, limit)
		require.NoError(b.t, err)
		require.LessOrEqual(b.t, len(calls), limit)
		if all = append(all, calls...); next == nil {
			return all
		}
		filter.Before = *next
	}
}

func (b *book) queue(work func(*postgres.Tx)) error {
	return postgres.InTx(b.t.Context(), b.pool, func(tx *postgres.Tx) error {
		work(tx)
		return nil
	})
}

func (b *book) fund(accountID string, provenance apitypes.Provenance, credits int64, cause string) error {
	return b.queue(func(tx *postgres.Tx) {
		b.Fund(tx, ledger.Funding{AccountID: accountID, Provenance: provenance, Credits: credits, Cause: cause, At: b.clock.Now()})
	})
}

func (b *book) open(credits int64) string {
	accountID := rand.Text()
	require.NoError(b.t, b.queue(func(tx *postgres.Tx) { b.OpenAccount(tx, accountID) }))
	require.NoError(b.t, b.fund(accountID, apitypes.Granted, credits, "signup"))
	return accountID
}

func (b *book) balance(accountID string) ledger.Balance {
	balances, err := b.Balances(b.t.Context(), b.pool, accountID)
	require.NoError(b.t, err)
	return balances[accountID]
}

// call returns a new call that arrives now.
func (b *book) call(accountID string, credits int64) ledger.Call {
	subject := ledger.Subject{RequestID: requestid.New(b.clock.Now()), AccountID: accountID, KeyID: "key", Product: "weather", PricingVersion: "v1"}
	return ledger.Call{Subject: subject, Status: http.StatusOK, Outcome: apitypes.OK, Price: ledger.Price{Credits: credits}}
}

func (b *book) book(call ledger.Call) {
	receipt, err := b.node.Charge(ledger.Request{Call: call, Terms: ledger.Owed})
	require.NoError(b.t, err)
	require.Equal(b.t, ledger.Accepted, receipt.Verdict)
}

func (b *book) spend(accountID string, credits int64) { b.book(b.call(accountID, credits)) }

func (b *book) post() { require.NoError(b.t, b.Post(b.t.Context())) }

func (b *book) prune() { require.NoError(b.t, b.Prune(b.t.Context(), b.clock.Now(), callDays)) }

func (b *book) exec(sql string, args ...any) error {
	_, err := b.pool.Exec(b.t.Context(), sql, args...)
	return err
}

func (b *book) count(sql string) (n int) {
	require.NoError(b.t, b.pool.QueryRow(b.t.Context(), sql).Scan(&n))
	return n
}

// setPatience gives a node the default patience with some changes.
func setPatience(node *ledger.Charger, change func(*ledger.Patience)) *ledger.Charger {
	patience := ledger.DefaultPatience()
	change(&patience)
	node.SetPatience(patience)
	return node
}

// impatient has a node answer at once, where it would wait for reserved credits.
func impatient(node *ledger.Charger) *ledger.Charger {
	return setPatience(node, func(p *ledger.Patience) { p.Held = 0 })
}

func (b *book) eventually(condition func() bool) {
	b.t.Helper()
	require.Eventually(b.t, condition, patience, 10*time.Millisecond)
}

// concurrently runs work n times at once, and counts how often it says true.
func concurrently(n int, work func(i int) bool) int {
	var (
		workers sync.WaitGroup
		count   atomic.Int64
	)
	for i := range n {
		workers.Go(func() {
			if work(i) {
				count.Add(1)
			}
		})
	}
	workers.Wait()
	return int(count.Load())
}
