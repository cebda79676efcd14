package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// soak runs the target cases together, and prints a line for each minute.
func (r *rig) soak(ctx context.Context) error {
	byListener := map[string][]request{}
	for _, c := range r.targetCases() {
		if len(c.requests) > 1 {
			byListener[c.baseURL] = append(byListener[c.baseURL], c.requests...)
		} else if c.baseURL == r.api {
			byListener[c.baseURL] = append(byListener[c.baseURL], slices.Repeat(c.requests, 50)...)
		}
	}
	for _, requests := range byListener {
		rand.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] }) //nolint:gosec // Nothing here is secret.
	}

	fmt.Println("\n| Minute | Gate, per second | Gate p99 ms | Api, per second | Board, per second | Resident MB | Hot tables, MB |\n|--:|--:|--:|--:|--:|--:|--:|")
	for minute := 1; minute <= int(r.Soak.Minutes()); minute++ {
		var (
			loads            errgroup.Group
			gate, api, board result
		)
		load := func(into *result, baseURL string, connections int) {
			loads.Go(func() (err error) {
				if *into, err = r.wrk(ctx, baseURL, byListener[baseURL], connections, time.Minute); err == nil && into.shed > 0 {
					err = fmt.Errorf("%d requests to %s failed", into.shed, baseURL)
				}
				return err
			})
		}
		load(&gate, r.gate, 48)
		load(&api, r.api, 8)
		load(&board, r.board, 8)
		if err := loads.Wait(); err != nil {
			return err
		}
		resident, err := r.memoryMB("VmRSS")
		if err != nil {
			return err
		}
		// These are the tables whose rows are updated in place, or soon deleted.
		var hotBytes float64
		err = r.pool.QueryRow(ctx, `
			SELECT sum(pg_total_relation_size(name)) FROM unnest('{ledger.balances,ledger.usage,ledger.accruals,ledger.daybook,ledger.reservations,shared.batches,board.quota}'::regclass[]) name`).Scan(&hotBytes)
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %.0f | %.1f | %.0f | %.0f | %.0f | %.1f |\n", minute, gate.rate, gate.p99Millis, api.rate, board.rate, resident, hotBytes/1e6)
	}
	return nil
}
