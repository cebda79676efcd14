package ledger_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/testkit/clocktest"
	"forum.bot/forum/internal/testkit/testdb"
	"forum.bot/forum/ledger"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// book is a ledger on its own database, which is audited when the test ends.
type book struct {
	t      *testing.T
	pool   *pgxpool.Pool
	clock  *clocktest.Clock
	till   *ledger.Till
	ledger *ledger.Ledger
}

func newBook(t *testing.T) *book {
	t.Helper()
	t.Parallel()
	b := &book{t: t, pool: testdb.New(t), clock: clocktest.New(time.Date(2026, 3, 31, 23, 0, 0, 0, time.UTC))}
	var err error
	b.ledger, err = ledger.New(t.Context(), b.pool)
	require.NoError(t, err)
	b.till = ledger.NewTill(b.pool, b.clock.Now)
	t.Cleanup(func() { assert.Empty(t, b.audit()) })
	return b
}

func (b *book) audit() []ledger.Finding {
	findings, err := b.ledger.Audit(context.WithoutCancel(b.t.Context()), b.pool)
	require.NoError(b.t, err)
	return findings
}

func (b *book) queue(work func(*postgres.Tx)) error {
	return postgres.InTx(b.t.Context(), b.pool, func(tx *postgres.Tx) error {
		work(tx)
		return nil
	})
}

func (b *book) fund(accountID string, provenance apitypes.Provenance, credits int64, cause string) error {
	return b.queue(func(tx *postgres.Tx) {
		b.ledger.Fund(tx, ledger.Funding{AccountID: accountID, Provenance: provenance, Credits: credits, Cause: cause, At: b.clock.Now()})
	})
}

func (b *book) open(credits int64) string {
	accountID := rand.Text()
	require.NoError(b.t, b.queue(func(tx *postgres.Tx) { b.ledger.OpenAccount(tx, accountID) }))
	require.NoError(b.t, b.fund(accountID, apitypes.Granted, credits, "signup"))
	return accountID
}

func (b *book) balance(accountID string) ledger.Balance {
	balances, err := b.ledger.Balances(b.t.Context(), b.pool, accountID)
	require.NoError(b.t, err)
	return balances[accountID]
}

func (b *book) spend(accountID string, credits int64) {
	_, err := b.till.Book(charge(accountID, credits))
	require.NoError(b.t, err)
}

func (b *book) post() { require.NoError(b.t, ledger.Post(b.t.Context(), b.pool)) }

func (b *book) exec(sql string) error {
	_, err := b.pool.Exec(b.t.Context(), sql)
	return err
}

func charge(accountID string, credits int64) ledger.Charge {
	return ledger.Charge{AccountID: accountID, KeyID: "key", Product: "weather", Outcome: apitypes.OK, Credits: credits}
}

func TestTheDatabaseGuardsTheBook(t *testing.T) {
	b := newBook(t)
	account := b.open(10)
	b.spend(account, 3)
	b.post()
	for _, sql := range []string{`UPDATE ledger.daybook SET credits = '{}'`, `UPDATE ledger.transfers SET credits = 1`, `DELETE FROM ledger.transfers`, `TRUNCATE ledger.transfers`} {
		assert.ErrorContains(t, b.exec(sql), "append-only")
	}
	assert.ErrorContains(t, b.fund(account, apitypes.Granted, 10, "signup"), "booked_once")
	assert.ErrorContains(t, b.fund(account, apitypes.Bought, -1, "refund"), "refunds_within_payments")

	totals, err := postgres.Column[string](t.Context(), b.pool, `SELECT account || ' ' || sum(credits) FROM ledger.entries GROUP BY account`)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"grants -10", account + " 7", "revenue:weather 3"}, totals)
}

func TestAuditNamesTheAccount(t *testing.T) {
	b := newBook(t)
	account := b.open(10)
	b.spend(account, 3)
	b.post()
	for _, column := range []struct{ table, name, problem string }{
		{"balances", "remaining", "the balance is 8, but the transfers give 7"},
		{"balances", "bought", "the bought total is 1, but the transfers give 0"},
		{"usage", "credits", "the usage total is 4, but the transfers give 3"},
	} {
		update := "UPDATE ledger." + column.table + " SET " + column.name + " = " + column.name
		require.NoError(t, b.exec(update+" + 1"))
		assert.Equal(t, []ledger.Finding{{AccountID: account, Problem: column.problem}}, b.audit())
		require.NoError(t, b.exec(update+" - 1"))
	}
}

func TestAuditMissesNoPageOfTheDaybook(t *testing.T) {
	b := newBook(t)
	account := b.open(10)
	b.spend(account, 3)
	require.NoError(t, b.exec(`CREATE TABLE kept AS TABLE ledger.daybook; DELETE FROM ledger.daybook`))
	assert.Equal(t, []ledger.Finding{{AccountID: account, Problem: "the balance is 7, but the transfers give 10"}}, b.audit())
	require.NoError(t, b.exec(`INSERT INTO ledger.daybook OVERRIDING SYSTEM VALUE TABLE kept`))
}

func TestPostingChangesNothingThatReadersSee(t *testing.T) {
	b := newBook(t)
	account, start := b.open(1000), b.clock.Now().Truncate(24*time.Hour)
	for i := range 24 {
		c := charge(account, int64(i%5))
		c.KeyID, c.Product = fmt.Sprint("key_", i%2), fmt.Sprint("product-", i%3)
		_, err := b.till.Book(c)
		require.NoError(t, err)
		if b.clock.Advance(5 * time.Minute); i == 7 {
			b.post()
		}
	}
	read := func() string {
		usage, err1 := b.ledger.UsageSince(t.Context(), b.pool, account, start)
		days, err2 := b.ledger.DayTotals(t.Context(), b.pool, account, start)
		keys, err3 := b.ledger.KeyTotals(t.Context(), b.pool, account, start, 10)
		last, err4 := b.ledger.LastCalls(t.Context(), b.pool, account, []string{"key_1", "unused", "key_0"})
		statement, err5 := b.ledger.Statement(t.Context(), account, start.AddDate(0, 0, 1), start.AddDate(0, 0, 2))
		require.NoError(t, errors.Join(err1, err2, err3, err4, err5))
		require.Len(t, usage, 12)
		require.Zero(t, last[1])
		require.Empty(t, b.audit())
		return fmt.Sprint(usage, days, keys, last, statement)
	}
	before := read()
	concurrently(4, func(int) bool { return assert.NoError(t, ledger.Post(t.Context(), b.pool)) })
	assert.Equal(t, before, read())
	pages, err := postgres.Column[int64](t.Context(), b.pool, `SELECT page FROM ledger.daybook`)
	require.NoError(t, err)
	assert.Empty(t, pages)
}

func TestFundedSumsRevisionsOfOneCause(t *testing.T) {
	b := newBook(t)
	account := b.open(0)
	require.NoError(t, b.fund(account, apitypes.Bought, 100, ledger.Revised("payment:a", 1)))
	require.NoError(t, b.fund(account, apitypes.Bought, -30, ledger.Revised("payment:a", 3)))
	require.NoError(t, b.fund(account, apitypes.Bought, 5, ledger.Revised("payment:ab", 1)))
	funded, err := b.ledger.Funded(t.Context(), b.pool, account, "payment:a")
	require.NoError(t, err)
	assert.EqualValues(t, 70, funded)
}

func TestStatementsChain(t *testing.T) {
	b := newBook(t)
	account := b.open(100)
	b.spend(account, 10)
	b.clock.Advance(time.Hour)
	april := b.clock.Now()
	b.spend(account, 5)
	require.NoError(t, b.fund(account, apitypes.Bought, 50, "payment"))

	march, err := b.ledger.Statement(t.Context(), account, april.AddDate(0, -1, 0), april)
	require.NoError(t, err)
	assert.Zero(t, march.Opening)
	assert.Equal(t, []ledger.Spend{{Day: april.AddDate(0, 0, -1), Product: "weather", KeyID: "key", Calls: 1, Credits: 10}}, march.Spend)

	next, err := b.ledger.Statement(t.Context(), account, april, april.AddDate(0, 1, 0))
	require.NoError(t, err)
	assert.EqualValues(t, 90, next.Opening)
	assert.Equal(t, b.balance(account).Remaining, next.Opening+next.Entries[0].Credits-next.Spend[0].Credits)
}

func TestEachFallBelowTheMarkIsOneDip(t *testing.T) {
	b := newBook(t)
	account := b.open(101)
	dips := func() (n int) {
		require.NoError(t, postgres.InTx(t.Context(), b.pool, func(tx *postgres.Tx) error {
			accounts, err := b.ledger.TakeLowBalances(t.Context(), tx)
			n = len(accounts)
			return err
		}))
		return n
	}
	b.spend(account, 1)
	assert.Zero(t, dips(), "at the mark")
	b.spend(account, 1)
	b.spend(account, 1)
	assert.Equal(t, 1, dips())

	require.NoError(t, b.fund(account, apitypes.Bought, 50, "payment"))
	require.NoError(t, b.fund(account, apitypes.Bought, -50, "refund"))
	assert.Equal(t, 1, dips(), "by a refund")

	require.NoError(t, b.queue(func(tx *postgres.Tx) { b.ledger.SetLowMark(tx, account, 0) }))
	b.spend(account, 500)
	assert.Zero(t, dips(), "turned off")
}
