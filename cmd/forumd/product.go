package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/gate"
	"forum.bot/forum/internal/keyring"
)

type productCommand struct {
	Token productToken `cmd:"" help:"Print a new service token for a product."`
}

type productToken struct {
	host
	Slug          string `arg:"" help:"The product, as in the catalogue."`
	RevokeEarlier bool   `env:"-" help:"End the tokens issued before this one."`
	Secret        string `help:"The server's secret. Default: that of the forumd dev on --data." placeholder:"TEXT"`
	ContractsDir  string `help:"The server's contracts folder." placeholder:"DIR"`
}

func (p *productToken) Run(ctx context.Context) error {
	slug := strings.ToLower(strings.TrimSpace(p.Slug))
	dir, _ := p.setting("CONTRACTS_DIR", p.ContractsDir, contractsDirFile) // Without one, the built-in catalogue counts.
	set, err := contracts.Load(dir)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(set.Products, func(product catalogue.Product) bool { return product.Slug == slug }) {
		return fmt.Errorf("the catalogue has no product %q; check the slug, and that FORUM_CONTRACTS_DIR is set as for the server", slug)
	}
	secret, err := p.setting("SECRET", p.Secret, secretFile)
	if err != nil {
		return err
	}
	var k checker
	secrets := k.secrets(secret)
	if err := k.err(); err != nil {
		return err
	}
	return p.with(ctx, func(pool *pgxpool.Pool) error {
		ring, err := keyring.Open(ctx, pool, secrets)
		if err != nil {
			return err
		}
		token, err := gate.IssueServiceToken(ctx, pool, ring.Service, slug, p.RevokeEarlier)
		return say(err, "%s", token)
	})
}
