package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"forum.bot/forum/internal/buildinfo"
	"forum.bot/forum/internal/web"
)

const (
	// defaultStopSeconds is more than a product's default timeout.
	defaultStopSeconds = 45
	// cutTimeout bounds charging the calls that are cut, which takes one batch.
	cutTimeout = 10 * time.Second
)

// run serves until ctx ends or a part fails, and then stops in order: readiness
// fails; after notice, the public listeners close and finish their calls, charges
// included; the background work, which those calls needed, ends last.
func (n *node) run(ctx context.Context, notice time.Duration) error {
	// A part that fails ends ctx too.
	parts, ctx := errgroup.WithContext(ctx)
	background, endBackground := context.WithCancel(context.WithoutCancel(ctx))
	waits, endWaits := context.WithCancel(background)
	defer endWaits()
	if n.gate != nil {
		parts.Go(func() error { n.gate.Run(background); return nil })
	}
	for _, entrance := range n.boards {
		parts.Go(func() error { entrance.Run(waits); return nil })
	}
	if n.config.worker {
		parts.Go(func() error { return n.core.Work(background, n.config.sendMail) })
	}

	var public []*http.Server
	for _, l := range n.config.listeners() {
		if l.on && l != &n.config.ops {
			public = append(public, n.serve(parts, l))
		}
	}
	ops := n.serve(parts, &n.config.ops)
	n.log.InfoContext(ctx, "started", "version", buildinfo.Version())

	<-ctx.Done()
	n.stopping.Store(true)
	n.log.InfoContext(ctx, "stopping")
	time.Sleep(notice)
	endWaits()
	if n.gate != nil {
		n.gate.EndListening()
	}
	n.drain(background, public)
	endBackground()
	return errors.Join(ops.Close(), parts.Wait())
}

func (n *node) serve(parts *errgroup.Group, l *listener) *http.Server {
	server := web.NewServer(l.handler)
	server.ErrorLog = slog.NewLogLogger(n.log.With("listener", l.name).Handler(), slog.LevelWarn)
	n.log.Info("listening", "listener", l.name, "addr", l.addr, "url", l.url)
	parts.Go(func() error {
		if err := server.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("%s: %w", l.name, err)
		}
		return nil
	})
	return server
}

// drain gives the calls in flight their time to finish, and then cuts the rest.
func (n *node) drain(ctx context.Context, servers []*http.Server) {
	grace, cancel := context.WithTimeout(ctx, n.config.stopGrace)
	defer cancel()
	var draining errgroup.Group
	for _, server := range servers {
		draining.Go(func() error { return server.Shutdown(grace) })
	}
	if draining.Wait() == nil {
		return
	}
	n.log.WarnContext(ctx, "calls were still in flight at the end of FORUM_STOP_SECONDS")
	if n.gate != nil {
		cutting, cancel := context.WithTimeout(ctx, cutTimeout)
		defer cancel()
		n.gate.CutCalls(cutting)
	}
	for _, server := range servers {
		server.Close()
	}
}
