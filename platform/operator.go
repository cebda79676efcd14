package platform

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

// Dossier is what support sees of an account.
type Dossier struct {
	Profile
	Keys []Key `json:"keys"`
}

// Inspect shows any account, by id or address, to a key with the operator flag.
func (c *Core) Inspect(ctx context.Context, caller Caller, account string) (Dossier, error) {
	if caller.key == nil || !caller.key.Operator {
		return Dossier{}, &envelope.Error{
			Code: envelope.OperatorRequired, ActionURL: c.Links.Support,
			Message: "This route needs a key with the operator flag, which only the seller can grant.",
		}
	}
	return readDossier(ctx, c.ledger, c.pool, account)
}

func readDossier(ctx context.Context, book *ledger.Ledger, db postgres.Querier, account string) (Dossier, error) {
	accountID, err := findAccount(ctx, db, account)
	if err != nil {
		return Dossier{}, err
	}
	profiles, err := readProfiles(ctx, book, db, accountID)
	if err != nil {
		return Dossier{}, err
	}
	keys, err := listKeys(ctx, book, db, accountID)
	return Dossier{Profile: profiles[accountID], Keys: keys}, err
}

// findAccount returns the id of the account that has an id or an address.
func findAccount(ctx context.Context, db postgres.Querier, account string) (accountID string, err error) {
	email, _ := parseAddress("", account) // What is no address may still be an id.
	err = db.QueryRow(ctx, `SELECT account_id FROM platform.accounts WHERE account_id = $1 OR email_key = $2`,
		strings.ToLower(strings.TrimSpace(account)), email.key).Scan(&accountID)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", envelope.New(envelope.NotFound, "No account has this id or email address.")
	}
	return accountID, err
}
