package main

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

//go:embed requests.lua
var script []byte

// result is one run of one case.
type result struct {
	answered, shed       int64
	rate, yardstickRate  float64
	p50Millis, p99Millis float64
	residentMB           float64
	bytesEach            float64
}

// wrk sends a case's requests for a time. Answers of 400 or more are counted as shed.
func (r *rig) wrk(ctx context.Context, c benchCase, connections int, duration time.Duration) (got result, err error) {
	run := rand.Text()[:8]
	var list bytes.Buffer
	for _, request := range c.requests {
		list.WriteString(request.wire() + "\x00")
	}
	scriptPath, listPath := filepath.Join(r.dir, run+".lua"), filepath.Join(r.dir, run)
	if err := errors.Join(os.WriteFile(scriptPath, script, 0o600), os.WriteFile(listPath, list.Bytes(), 0o600)); err != nil {
		return got, err
	}
	defer os.Remove(listPath)

	args := []string{
		"--threads", "1", "--connections", strconv.Itoa(connections), "--duration", strconv.Itoa(int(duration.Seconds())), "--timeout", "30",
		"--script", scriptPath, c.baseURL, "--", listPath, run,
	}
	if c.settlement != nil {
		args = append(args, c.settlement.wire())
	}
	output, err := exec.CommandContext(ctx, "wrk", args...).CombinedOutput() //nolint:gosec // Our own arguments.
	if err != nil {
		return got, fmt.Errorf("wrk: %w\n%s", err, output)
	}
	var micros, p50, p99, broken float64
	_, figures, _ := strings.Cut(string(output), "result ")
	if _, err := fmt.Sscan(figures, &got.answered, &micros, &p50, &p99, &got.shed, &broken); err != nil || broken > 0 {
		return got, errors.Join(fmt.Errorf("wrk failed:\n%s", output), err)
	}
	got.rate, got.p50Millis, got.p99Millis = float64(got.answered)/micros*1e6, p50/1000, p99/1000
	return got, nil
}

// baselineSQL is a charge done the plain way: a transaction for each, in one round
// trip, with no HTTP, no key to check and no record. It books to yesterday, for
// which the audit expects none.
const baselineSQL = `\set n random(1, 1000)
WITH paid AS (
    UPDATE ledger.balances SET remaining = remaining - 1
    WHERE shard = 0 AND account_id = (SELECT account_id FROM public.busy WHERE n = :n) AND remaining >= 1 RETURNING account_id
), counted AS (
    INSERT INTO ledger.usage AS u (shard, account_id, day, product, key_id, outcome, item, calls, credits, granted, last_at)
    SELECT 0, account_id, current_date - 1, 'metered', 'sql', 'ok', '', 1, 1, 1, now() FROM paid
    ON CONFLICT (shard, account_id, day, product, key_id, outcome, item)
    DO UPDATE SET calls = u.calls + 1, credits = u.credits + 1, granted = u.granted + 1, last_at = now()
)
INSERT INTO ledger.transfers (shard, account_id, kind, cause, house, credits, occurred_at)
SELECT 0, account_id, 'spend', pg_current_xact_id(), 'revenue:' || 'metered', -1, now() FROM paid;
`

// maxDatabaseClients is as many as one would give PostgreSQL on a small machine.
const maxDatabaseClients = 64

var pgbenchFigures = regexp.MustCompile(`(?s)actually processed: (\d+).*tps = ([\d.]+)`)

func (r *rig) pgbench(ctx context.Context, connections int) (got result, err error) {
	accountIDs := make([]string, busyCallers)
	for i := range accountIDs {
		accountIDs[i] = r.callers[i].accountID
	}
	if _, err := r.pool.Exec(ctx, `CREATE TABLE IF NOT EXISTS busy (account_id shared.id, n int PRIMARY KEY)`); err != nil {
		return got, err
	}
	if _, err := r.pool.Exec(ctx, `INSERT INTO busy SELECT * FROM unnest($1::text[]) WITH ORDINALITY ON CONFLICT DO NOTHING`, accountIDs); err != nil {
		return got, err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(r.database.BinDir(), "pgbench"), "--no-vacuum", "--protocol", "prepared", "--file", "-", //nolint:gosec // Our own arguments.
		"--client", strconv.Itoa(min(connections, maxDatabaseClients)), "--time", strconv.Itoa(int(r.Duration.Seconds())), r.databaseURL)
	cmd.Stdin = strings.NewReader(baselineSQL)
	output, err := cmd.CombinedOutput()
	figures := pgbenchFigures.FindStringSubmatch(string(output))
	if err != nil || figures == nil {
		return got, errors.Join(fmt.Errorf("pgbench failed:\n%s", output), err)
	}
	// The lock keeps posting out meanwhile.
	if _, err := r.pool.Exec(ctx, `SELECT FROM ledger.shards FOR SHARE; SELECT ledger.sum_revenue()`); err != nil {
		return got, err
	}
	_, err = fmt.Sscan(figures[1]+" "+figures[2], &got.answered, &got.rate)
	return got, err
}
