package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// measureShare runs a case's yardstick, if it has one, and then the case.
func (r *rig) measureShare(ctx context.Context, c benchCase, connections int) (result, error) {
	var yardstick result
	if c.against != nil {
		var err error
		if yardstick, err = r.wrk(ctx, *c.against, connections, r.Duration); err != nil {
			return yardstick, err
		}
		if err := c.against.sample(ctx, 0); err != nil || yardstick.shed > 0 {
			return yardstick, errors.Join(errors.New("its yardstick failed"), err)
		}
	}
	got, err := r.measure(ctx, c, connections)
	got.yardstickRate = yardstick.rate
	return got, err
}

// measure runs a case once, and fails unless its answers and the books are right.
func (r *rig) measure(ctx context.Context, c benchCase, connections int) (got result, err error) {
	if c.prepare != nil {
		if c.requests, err = c.prepare(ctx); err != nil {
			return got, err
		}
	}
	// wrk starts at the front, so a sample from the back is never used twice.
	if err := c.sample(ctx, len(c.requests)-1); err != nil {
		return got, err
	}
	before, err := r.observe(ctx, c)
	if err != nil {
		return got, err
	}
	if got, err = r.drive(ctx, c, connections); err != nil {
		return got, err
	}
	after, err := r.observe(ctx, c)
	if err != nil {
		return got, err
	}

	// Requests still in flight when the run ends are served but not counted.
	if booked := after.tally - before.tally; c.tally != "" && (booked < got.answered || booked > got.answered+int64(connections)) {
		return got, fmt.Errorf("%d answers, but %d in the books", got.answered, booked)
	}
	if wrong := after.wrong - before.wrong; wrong > 0 || got.shed > 0 && connections <= 64 {
		return got, fmt.Errorf("%d wrong answers and %d shed, beside %d right ones", wrong, got.shed, got.answered)
	}
	got.bytesEach = float64(after.bytes-before.bytes) / float64(got.answered)
	return got, c.sample(ctx, len(c.requests)-2)
}

func (r *rig) drive(ctx context.Context, c benchCase, connections int) (got result, err error) {
	if c.isSQL() {
		return r.pgbench(ctx, connections)
	}
	// This restarts the kernel's record of the most that has been resident.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", r.server.Process.Pid), []byte("5"), 0o600); err != nil {
		return got, err
	}
	var profiling errgroup.Group
	if r.Profiles != "" {
		profiling.Go(func() error { return r.profile(ctx, c.name) })
	}
	if c.work != nil {
		got, err = r.repeat(ctx, c.work, cmp.Or(c.workers, connections))
	} else {
		got, err = r.wrk(ctx, c, connections, r.Duration)
	}
	if c.refusal != 0 {
		got.rate, got.answered, got.shed = float64(got.shed)/r.Duration.Seconds(), got.shed, got.answered
	}
	var memoryErr error
	got.residentMB, memoryErr = r.memoryMB("VmHWM")
	return got, errors.Join(err, memoryErr, profiling.Wait())
}

// sample checks the body of one answer, which wrk does not read.
func (c benchCase) sample(ctx context.Context, index int) error {
	if c.requests == nil {
		return nil
	}
	status, body, err := send(ctx, c.baseURL, c.requests[max(index, 0)])
	if err == nil && (status >= http.StatusMultipleChoices && status != c.refusal || !strings.Contains(body, c.want)) {
		err = fmt.Errorf("the answer lacks %q: %d %.500s", c.want, status, body)
	}
	return err
}

// observation is what the server and the books say at one moment.
type observation struct {
	// wrong counts the answers that are neither right nor shed.
	wrong        int64
	tally, bytes int64
}

var requestCount = regexp.MustCompile(`(?m)^forum_http_request_duration_seconds_count\{listener="(\w+)".*status="(\d+)"\} (\S+)$`)

// observe first waits for the server to finish what a run has left in flight.
func (r *rig) observe(ctx context.Context, c benchCase) (o observation, err error) {
	for total, earlier := 0.0, -1.0; total != earlier; time.Sleep(150 * time.Millisecond) {
		_, metrics, err := send(ctx, r.ops, request{path: "/metrics"})
		if err != nil {
			return o, err
		}
		total, earlier, o.wrong = 0, total, 0
		for _, series := range requestCount.FindAllStringSubmatch(metrics, -1) {
			status, _ := strconv.Atoi(series[2])          // The pattern allows only digits.
			count, _ := strconv.ParseFloat(series[3], 64) // Prometheus wrote it.
			if series[1] != "ops" {
				total += count
			}
			// The gate reports a product that sheds, as the board does, with a 502.
			shed := status == http.StatusServiceUnavailable || status == http.StatusBadGateway
			if status >= http.StatusMultipleChoices && !shed && status != c.refusal {
				o.wrong += int64(count)
			}
		}
	}
	if c.tally != "" {
		if err := r.pool.QueryRow(ctx, c.tally).Scan(&o.tally); err != nil {
			return o, err
		}
	}
	if c.stores == "" {
		return o, nil
	}
	// Posting passes over a shard at which the server is at work, so this waits for that.
	if _, err := r.pool.Exec(ctx, `SELECT FROM ledger.shards FOR SHARE`); err != nil {
		return o, err
	}
	if err := r.ledger.Post(ctx); err != nil {
		return o, err
	}
	err = r.pool.QueryRow(ctx, `
		SELECT coalesce(sum(pg_total_relation_size(relid)), 0) FROM pg_stat_user_tables WHERE schemaname = 'ledger' AND relname ~ $1`, c.stores).Scan(&o.bytes)
	return o, err
}

func (r *rig) memoryMB(name string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.server.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, figure, _ := strings.Cut(string(status), name+":")
	_, err = fmt.Sscan(figure, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}

func (r *rig) profile(ctx context.Context, name string) error {
	_, profile, err := send(ctx, r.ops, request{path: fmt.Sprint("/debug/pprof/profile?seconds=", int(r.Duration.Seconds()))})
	if err != nil {
		return err
	}
	file := regexp.MustCompile(`\W+`).ReplaceAllString(strings.ToLower(name), "-") + ".prof"
	return os.WriteFile(filepath.Join(r.Profiles, file), []byte(profile), 0o600)
}
