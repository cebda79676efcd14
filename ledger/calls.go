package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/internal/requestid"
)

const (
	pagesAtOnce = 64
	// maxPages bounds the work of one search, whatever it finds.
	maxPages = 32 * pagesAtOnce
)

// CallFilter picks some of an account's calls. A field left zero picks all.
type CallFilter struct {
	KeyID, Product string
	// Calls are taken from the id From up to, but not including, the id Before.
	From, Before requestid.ID
}

// Calls returns up to limit of an account's call records, newest first. If there may
// be more, next is the Before that finds them. A search that has read far without
// finding enough returns early, so a list can go on after a short or empty part.
func (l *Ledger) Calls(ctx context.Context, accountID string, filter CallFilter, limit int) (calls []apitypes.Call, next *requestid.ID, _ error) {
	if filter.Before == (requestid.ID{}) {
		filter.Before = requestid.First(endOfTime)
	}
	s := &search{CallFilter: filter, shard: l.shardOf(accountID), accountID: accountID, want: limit + 1}
	err := postgres.InSnapshot(ctx, l.pool, func(tx *postgres.Tx) (err error) {
		if _, err = readDaybook(ctx, tx, daybookQuery{shard: s.shard, accountID: accountID}, s.offer); err == nil {
			next, err = s.readPages(ctx, tx)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}

	calls = []apitypes.Call{}
	for i, r := range s.found {
		if next != nil && r.RequestID.Compare(*next) < 0 {
			break
		}
		if i == limit {
			return calls, &s.found[i-1].RequestID, nil
		}
		calls = append(calls, r.published())
	}
	return calls, next, nil
}

// Call returns the record of one of an account's calls, or nil.
func (l *Ledger) Call(ctx context.Context, accountID string, id requestid.ID) (*apitypes.Call, error) {
	calls, _, err := l.Calls(ctx, accountID, CallFilter{From: id, Before: requestid.ID{Micros: id.Micros, Random: id.Random + 1}}, 1)
	if len(calls) == 0 {
		return nil, err
	}
	return &calls[0], nil
}

func (r *record) published() apitypes.Call {
	quantities := make(map[string]int64, len(r.Quantities))
	for _, q := range r.Quantities {
		quantities[q.Name] = q.Count
	}
	return apitypes.Call{
		RequestID: r.RequestID.String(), At: r.RequestID.Time(), KeyID: r.KeyID, Product: r.Product, Item: r.Item, Status: r.Status,
		Outcome: r.Outcome, Quantities: quantities, Credits: r.Price.Credits, PricingVersion: r.PricingVersion, Estimated: r.Estimated,
	}
}

// search keeps the newest records that fit a filter, which it is offered in any order.
type search struct {
	CallFilter
	shard     int
	accountID string
	want      int
	// found is newest first.
	found []*record
}

func (s *search) offer(r *record) {
	id := r.RequestID
	if s.KeyID != "" && r.KeyID != s.KeyID || s.Product != "" && r.Product != s.Product || id.Compare(s.From) < 0 || id.Compare(s.Before) >= 0 {
		return
	}
	at, seen := slices.BinarySearchFunc(s.found, id, func(known *record, id requestid.ID) int { return id.Compare(known.RequestID) })
	if at == s.want {
		return
	}
	kept := *r
	kept.Quantities = slices.Clone(r.Quantities)
	if !seen {
		s.found = slices.Insert(s.found, at, &kept)
		s.found = s.found[:min(len(s.found), s.want)]
		return
	}
	// A call and its supplement are one call, of which the supplement knows more.
	credits := s.found[at].Price.Credits + r.Price.Credits
	if r.supplement {
		s.found[at] = &kept
	}
	s.found[at].Price.Credits = credits
}

// readPages offers the posted records, newest pages first, until older ones could
// not matter. If it has to stop before that, it returns how far it has got.
func (s *search) readPages(ctx context.Context, tx *postgres.Tx) (stoppedAt *requestid.ID, err error) {
	latest := s.Before.Time()
	if s.KeyID != "" || s.Product != "" {
		// Usage knows when such calls were last made, which skips the pages since.
		err := tx.QueryRow(ctx, `
			SELECT least($3, coalesce((
				SELECT last_at FROM ledger.usage
				WHERE shard = $1 AND account_id = $2 AND day <= $4 AND $5 IN ('', key_id) AND $6 IN ('', product)
				ORDER BY day DESC, last_at DESC LIMIT 1
			), 'epoch'))`, s.shard, s.accountID, latest, latest, s.KeyID, s.Product).Scan(&latest)
		if err != nil {
			return nil, err
		}
	}

	// The pages that are unread have only calls from before newest.
	newest := latest.Add(pageSpan)
	for read := 0; ; {
		rows, err := tx.Query(ctx, `
			SELECT newest, records FROM ledger.call_pages
			WHERE shard = $1 AND account_id = $2 AND newest >= $3 AND newest < $4 AND oldest <= $5
			ORDER BY newest DESC FETCH FIRST ($6::int) ROWS WITH TIES`, s.shard, s.accountID, s.From.Time(), newest, latest, pagesAtOnce)
		if err != nil {
			return nil, err
		}
		var page []byte
		tag, err := pgx.ForEachRow(rows, []any{&newest, &page}, func() error {
			if s.isComplete(newest) {
				return nil
			}
			return readPage(s.accountID, page, s.offer)
		})
		read += int(tag.RowsAffected())
		switch {
		case err != nil, tag.RowsAffected() < pagesAtOnce, s.isComplete(newest):
			return nil, err
		case read >= maxPages && newest.Before(latest):
			return new(requestid.First(newest)), nil
		}
	}
}

// isComplete reports whether no call made at or before a time could be wanted.
func (s *search) isComplete(at time.Time) bool {
	return len(s.found) == s.want && s.found[s.want-1].RequestID.Time().After(at)
}
