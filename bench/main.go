// Command bench measures the built server. It starts a database of its own with
// fsync on, seeds it, drives each case with wrk, checks the answers and the
// books, and prints Markdown. Everything stays on loopback.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Suite        string         `enum:"targets,others,all,desk" default:"targets" help:"The cases with a speed target, the others, or all. Or, on data of its own, the seller's desk."`
	Only         *regexp.Regexp `help:"Run only the cases whose names match." placeholder:"REGEXP"`
	Connections  []int          `default:"64" help:"Open connections, each with one request at a time."`
	Duration     time.Duration  `default:"3s" help:"The length of one run."`
	Rounds       int            `default:"5" help:"Runs of each case, of which the median is shown."`
	Accounts     int            `default:"100000" help:"Accounts to seed, with ten transfers and one board message for each."`
	Delay        time.Duration  `help:"Added to everything that the server sends to PostgreSQL."`
	HoldSnapshot bool           `help:"Keep a snapshot open throughout, as a backup does."`
	Citus        string         `help:"Fill this empty Citus database instead, and put its ledger in four shards." placeholder:"URL"`
	SignupLimit  int            `help:"Count signups against this limit. They all come from one peer, and so queue on one counter."`
	Soak         time.Duration  `help:"Instead of the cases, run a mixed load for this long."`
	Profiles     string         `help:"Keep a CPU profile of each case in this folder." type:"existingdir"`
	Binary       string         `default:"bin/forumd" type:"existingfile" help:"The server."`
}

func main() {
	if role := os.Getenv(yardstickRole); role != "" {
		panic(serveYardstick(role))
	}
	var o options
	invoked := kong.Parse(&o, kong.Name("bench"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, &o)
	stop()
	invoked.FatalIfErrorf(err)
}

func run(ctx context.Context, o *options) (err error) {
	r, err := newRig(ctx, o)
	defer func() { err = errors.Join(err, r.close()) }()
	if err != nil {
		return err
	}
	switch {
	case o.Soak > 0:
		err = r.soak(ctx)
	case o.Suite == "desk":
		err = r.measureDesk(ctx)
	default:
		err = r.measureAll(ctx)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	if _, err := r.command(ctx, "audit"); err != nil {
		return err
	}
	fmt.Printf("\nWith %d seeded accounts, the server started in %v, and the audit was clean in %v.\n",
		o.Accounts, r.startup.Round(time.Millisecond), time.Since(began).Round(10*time.Millisecond))
	return nil
}

// measureAll runs every case once in each round. The machine's speed drifts within
// seconds, so a case that has a yardstick comes straight after a run of that.
func (r *rig) measureAll(ctx context.Context) error {
	var cases []benchCase
	if r.Suite != "others" {
		cases = slices.Concat(r.productCases(), r.toolCases(), r.clientCases(), r.targetCases())
		for i := range cases {
			cases[i].against = cmp.Or(cases[i].against, yardstick(r.bare, request{path: "/"}, "ok"))
		}
	}
	if r.Suite != "targets" {
		cases = append(cases, slices.Concat(r.otherCases(), r.ledgerCases())...)
	}
	cases = slices.DeleteFunc(cases, func(c benchCase) bool { return r.Only != nil && !r.Only.MatchString(c.name) })
	if r.Citus != "" {
		// Neither the SQL baseline nor the sizes of tables know of workers.
		cases = slices.DeleteFunc(cases, benchCase.isSQL)
		for i := range cases {
			cases[i].stores = ""
		}
	}
	for _, connections := range r.Connections {
		results := map[string][]result{}
		for round := range r.Rounds {
			for _, c := range cases {
				got, err := r.measureShare(ctx, c, connections)
				if err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
				fmt.Fprintf(os.Stderr, "round %d: %s: %.0f a second\n", round+1, c.name, got.rate)
				results[c.name] = append(results[c.name], got)
			}
		}
		report(connections, cases, results)
	}
	return nil
}
