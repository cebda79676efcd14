package main

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/ledger"
	"forum.bot/forum/platform"
)

type accountCommand struct {
	Show     accountShow     `cmd:"" help:"Print an account and its keys, as JSON."`
	Block    accountBlock    `cmd:"" help:"Stop every key that it has or will have."`
	Unblock  accountUnblock  `cmd:"" help:"Undo block."`
	Grant    accountGrant    `cmd:"" help:"Give it credits, once for each reference."`
	SetEmail accountSetEmail `cmd:"" help:"Hand it to another address, and end its logins."`
	Close    accountClose    `cmd:"" help:"Revoke everything and erase the address, for good."`
}

type keyCommand struct {
	Block    keyBlock    `cmd:"" help:"Stop a key."`
	Unblock  keyUnblock  `cmd:"" help:"Undo block."`
	Operator keyOperator `cmd:"" help:"Let a key read any account, until it is rotated."`
}

type onAccount struct {
	host
	Account string `arg:"" help:"An account id or email address."`
}

type onKey struct {
	host
	KeyID string `arg:"" help:"A key's id, which starts with key_."`
}

func (h *host) support(ctx context.Context, work func(platform.Support) error) error {
	return h.with(ctx, func(pool *pgxpool.Pool) error {
		book, err := ledger.New(ctx, pool)
		if err != nil {
			return err
		}
		return work(platform.Support{Pool: pool, Ledger: book, Now: time.Now})
	})
}

type accountShow struct{ onAccount }

func (a *accountShow) Run(ctx context.Context) error {
	return a.support(ctx, func(s platform.Support) error {
		dossier, err := s.Show(ctx, a.Account)
		if err != nil {
			return err
		}
		text, err := json.Marshal(dossier, jsontext.WithIndent("  "))
		return say(err, "%s", text)
	})
}

type accountBlock struct{ onAccount }

func (a *accountBlock) Run(ctx context.Context) error {
	return a.support(ctx, func(s platform.Support) error {
		return say(s.SetBlocked(ctx, a.Account, true), "The account is blocked.")
	})
}

type accountUnblock struct{ onAccount }

func (a *accountUnblock) Run(ctx context.Context) error {
	return a.support(ctx, func(s platform.Support) error {
		return say(s.SetBlocked(ctx, a.Account, false), "The account is not blocked.")
	})
}

type accountGrant struct {
	onAccount
	Credits   int64  `arg:"" help:"How many."`
	Reference string `required:"" env:"-" help:"Your name for this grant, such as a ticket number." placeholder:"TEXT"`
}

func (a *accountGrant) Run(ctx context.Context) error {
	return a.support(ctx, func(s platform.Support) error {
		booked, err := s.Grant(ctx, a.Account, a.Credits, a.Reference)
		if !booked {
			return say(err, "This grant was made before, so nothing was booked.")
		}
		return say(err, "Granted %d credits.", a.Credits)
	})
}

type accountSetEmail struct {
	onAccount
	Email string `arg:"" help:"The new address."`
}

func (a *accountSetEmail) Run(ctx context.Context) error {
	return a.support(ctx, func(s platform.Support) error {
		return say(s.SetEmail(ctx, a.Account, a.Email), "The address is changed, and logins through the old one have ended.")
	})
}

type accountClose struct{ onAccount }

func (a *accountClose) Run(ctx context.Context) error {
	return a.support(ctx, func(s platform.Support) error {
		unspent, err := s.Close(ctx, a.Account)
		return say(err, "The account is closed. Unspent bought credits: %d", unspent)
	})
}

type keyBlock struct{ onKey }

func (k *keyBlock) Run(ctx context.Context) error {
	return k.support(ctx, func(s platform.Support) error { return say(s.SetKeyBlocked(ctx, k.KeyID, true), "The key is blocked.") })
}

type keyUnblock struct{ onKey }

func (k *keyUnblock) Run(ctx context.Context) error {
	return k.support(ctx, func(s platform.Support) error {
		return say(s.SetKeyBlocked(ctx, k.KeyID, false), "The key is not blocked.")
	})
}

type keyOperator struct{ onKey }

func (k *keyOperator) Run(ctx context.Context) error {
	return k.support(ctx, func(s platform.Support) error {
		return say(s.MakeOperator(ctx, k.KeyID), "The key has the operator flag.")
	})
}
