// Command forumd is Forum: the server, and the commands that its operator needs.
// It holds settings and wiring, and no rules.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"forum.bot/forum/internal/buildinfo"
)

type commands struct {
	Dev       devCommand       `cmd:"" help:"Run everything on loopback, with a private database and sandbox payments."`
	Serve     serveCommand     `cmd:"" help:"Run in production."`
	Check     checkCommand     `cmd:"" help:"Try the database, Stripe, mail, the upstreams and the public URLs, and exit with 1 if any is wrong."`
	Migrate   migrateCommand   `cmd:"" help:"Bring the database up to date, as serve also does."`
	Audit     auditCommand     `cmd:"" help:"Recompute the books, and exit with 1 if anything is off."`
	Admin     adminCommand     `cmd:"" help:"Get into the seller's desk and its API."`
	Shard     shardCommand     `cmd:"" help:"Spread the ledger over the workers of a Citus database."`
	Report    reportCommand    `cmd:"" help:"Print revenue, customers or payments, as a table or as CSV."`
	Account   accountCommand   `cmd:"" help:"Support work on an account, by id or email address."`
	Key       keyCommand       `cmd:"" help:"Support work on one key."`
	Catalogue catalogueCommand `cmd:"" help:"Write and check product records."`
	Product   productCommand   `cmd:"" help:"Service tokens."`
	Board     boardCommand     `cmd:"" help:"Moderate AgentBoard."`
	Version   versionCommand   `cmd:"" help:"Print the build's commit id."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one gets its usual effect.
	context.AfterFunc(ctx, stop)
	// A log whose reader has gone must not end the process.
	signal.Ignore(syscall.SIGPIPE)

	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	parser := newParser(ctx, new(commands))
	invoked, err := parse(parser, os.Args[1:])
	if err == nil {
		err = invoked.Run()
	}
	// Saying what went wrong would never end if nobody reads standard error.
	time.AfterFunc(2*time.Second, func() { os.Exit(1) })
	parser.FatalIfErrorf(err)
	runtime.KeepAlive(ballast)
}

func newParser(ctx context.Context, into *commands) *kong.Kong {
	return kong.Must(into,
		kong.Name("forumd"),
		kong.Description("Sell an HTTP API, a language model or an MCP server to AI agents. Each FORUM_NAME can also be read from the file that FORUM_NAME_FILE names."),
		kong.DefaultEnvars("FORUM"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.HelpOptions{Compact: true},
	)
}

type versionCommand struct{}

func (versionCommand) Run() error { return say(nil, "%s", buildinfo.Version()) }

// say prints what a command has done, unless it failed.
func say(err error, format string, args ...any) error {
	if err == nil {
		_, err = fmt.Printf(format+"\n", args...)
	}
	return err
}
