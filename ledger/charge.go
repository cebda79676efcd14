package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/batch"
	"forum.bot/forum/internal/postgres"
)

// eventRetention is how long a repeated event is sure to be recognised.
const eventRetention = 24 * time.Hour

// Charge is what one call costs. It may cost nothing and still be counted.
type Charge struct {
	// These are identifiers, without spaces.
	AccountID, KeyID, Product string
	Outcome                   apitypes.Outcome
	Credits                   int64
	// Continues marks the rest of a call that an earlier charge has counted.
	Continues bool
	// EventID, if set, is charged once for this account and product. A repeat
	// must have the same Fingerprint.
	EventID, Fingerprint string
}

// Verdict is what became of a charge.
type Verdict int64

// The values are those that the SQL function ledger.charge returns.
const (
	// Booked means that the charge is on disk.
	Booked Verdict = iota
	// Refused means that the balance does not cover the charge.
	Refused
	// Repeated means that the event was booked before, for Receipt.Credits.
	Repeated
	// Conflicting means that the event was booked before with another fingerprint.
	Conflicting
)

// Receipt answers a charge.
type Receipt struct {
	Verdict            Verdict
	Credits, Remaining int64
}

// write commits one batch, in one round trip.
func (t *Till) write(ctx context.Context, id batch.ID, calls []call) error {
	accounts := make([]string, len(calls))
	for i := range calls {
		accounts[i] = calls[i].In.AccountID
	}
	slices.Sort(accounts)
	accounts = slices.Compact(accounts)
	if !slices.ContainsFunc(calls, func(c call) bool { return !c.In.looksOnly() }) {
		return t.look(ctx, accounts, calls)
	}

	n, b := len(calls), newColumns(accounts, calls)
	var outcome []int64
	err := t.pool.QueryRow(ctx, `SELECT ledger.charge($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		id.Committer, id.Serial, t.now(), accounts, b.asked, b.lineAccounts, b.labels,
		b.itemLines, b.calls, b.credits, b.floors, b.events, b.fingerprints,
	).Scan(&outcome)
	if err != nil {
		return fmt.Errorf("charge: %w", err)
	}
	for i := range calls {
		calls[i].Out = Receipt{Verdict: Verdict(outcome[i]), Credits: outcome[n+i], Remaining: outcome[2*n+i]}
	}
	return nil
}

// columns is a batch as the SQL function ledger.charge takes it. Indexes count from 1.
type columns struct {
	// For each account.
	asked []int64
	// For each line.
	lineAccounts []int32
	labels       []string
	// For each item. The last two are nil if no item has an event.
	itemLines, calls []int32
	credits, floors  []int64
	events           []pgtype.UUID
	fingerprints     []int64
}

func newColumns(accounts []string, calls []call) *columns {
	n, lines := len(calls), make(map[string]int32, len(accounts))
	b := &columns{
		asked: make([]int64, len(accounts)), lineAccounts: make([]int32, 0, len(accounts)), labels: make([]string, 0, len(accounts)),
		itemLines: make([]int32, n), calls: make([]int32, n), credits: make([]int64, n), floors: make([]int64, n),
	}
	for i := range calls {
		item := calls[i].In
		account, _ := slices.BinarySearch(accounts, item.AccountID)
		b.asked[account] += item.Credits

		label := item.AccountID + " " + item.Product + " " + item.KeyID + " " + string(item.Outcome)
		if b.itemLines[i] = lines[label]; b.itemLines[i] == 0 {
			b.lineAccounts, b.labels = append(b.lineAccounts, int32(account+1)), append(b.labels, label)
			b.itemLines[i] = int32(len(b.labels))
			lines[label] = b.itemLines[i]
		}

		b.credits[i], b.floors[i] = item.Credits, item.floor
		if !item.Continues && !item.looksOnly() {
			b.calls[i] = 1
		}
		if item.EventID != "" {
			if b.events == nil {
				b.events, b.fingerprints = make([]pgtype.UUID, n), make([]int64, n)
			}
			event, fingerprint := sha256.Sum256([]byte(item.AccountID+" "+item.Product+" "+item.EventID)), sha256.Sum256([]byte(item.Fingerprint))
			b.events[i], b.fingerprints[i] = pgtype.UUID{Bytes: [16]byte(event[:]), Valid: true}, int64(binary.BigEndian.Uint64(fingerprint[:]))
		}
	}
	return b
}

// look answers a batch that only asks for balances, with no lock and no write.
func (t *Till) look(ctx context.Context, accounts []string, calls []call) error {
	balances, err := (&Ledger{t.pool}).Balances(ctx, t.pool, accounts...)
	if err != nil {
		return fmt.Errorf("read balances: %w", err)
	}
	for i := range calls {
		calls[i].Out = Receipt{Remaining: balances[calls[i].In.AccountID].Remaining}
	}
	return nil
}

// Prune forgets the events that are past their retention.
func (l *Ledger) Prune(ctx context.Context, db postgres.Querier, now time.Time) error {
	return postgres.Expiring{Table: "ledger.events", Key: "account_id, event", Time: "booked_at"}.Prune(ctx, db, now.Add(-eventRetention))
}
