package platform

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/postgres"
	"forum.bot/forum/ledger"
)

// Support is the work that only someone with the database's URL may do. Its
// methods name an account by id or by email address.
type Support struct {
	Pool   *pgxpool.Pool
	Ledger *ledger.Ledger
	Now    func() time.Time
}

// supportCase is an account that the operator has locked.
type supportCase struct {
	Profile
	tx     *postgres.Tx
	caller Caller
	now    time.Time
}

func (sc supportCase) record(what EventType, subjects ...string) {
	record(sc.tx, sc.caller, sc.now, what, subjects...)
}

// change runs work on an account that is still open.
func (s Support) change(ctx context.Context, account string, work func(supportCase) error) error {
	return postgres.InTx(ctx, s.Pool, func(tx *postgres.Tx) error {
		accountID, err := findAccount(ctx, tx, account)
		if err != nil {
			return err
		}
		if _, err := entitlement.Lock(ctx, tx, accountID); err != nil {
			return err
		}
		profiles, err := readProfiles(ctx, s.Ledger, tx, accountID)
		if err != nil {
			return err
		}
		if profiles[accountID].Closed {
			return fmt.Errorf("%s has been closed", accountID)
		}
		return work(supportCase{Profile: profiles[accountID], tx: tx, caller: Caller{AccountID: accountID, actor: actorOperator}, now: s.Now()})
	})
}

// Show returns an account with its keys.
func (s Support) Show(ctx context.Context, account string) (Dossier, error) {
	return readDossier(ctx, s.Ledger, s.Pool, account)
}

// SetBlocked stops, or lets go on, every key that an account has or will have.
func (s Support) SetBlocked(ctx context.Context, account string, blocked bool) error {
	return s.change(ctx, account, func(sc supportCase) error {
		switch {
		case sc.Blocked == blocked:
			return nil
		case blocked:
			sc.record(AccountBlocked, "")
		default:
			sc.record(AccountUnblocked, "")
		}
		return entitlement.SetStanding(ctx, sc.tx, sc.AccountID, entitlement.Standing{Tier: sc.Tier, Blocked: blocked, MustVerify: sc.MustVerify})
	})
}

// Grant gives an account credits, once for each reference. booked is false if
// the same grant has been made before.
func (s Support) Grant(ctx context.Context, account string, credits int64, reference string) (booked bool, err error) {
	reference = strings.TrimSpace(reference)
	if credits < 1 || credits > contracts.MaxCredits || reference == "" {
		return false, errors.New("a grant needs from 1 to 10^12 credits, and a reference")
	}
	// The book is for ever, and a reference could hold an address.
	cause := "grant:" + hex.EncodeToString(hashToken(reference)[:16])
	err = s.change(ctx, account, func(sc supportCase) error {
		earlier, err := s.Ledger.Funded(ctx, sc.tx, sc.AccountID, cause)
		switch {
		case err != nil || earlier == credits:
			return err
		case earlier != 0:
			return fmt.Errorf("this reference has granted %d credits already; use another for a new grant", earlier)
		}
		booked = true
		s.Ledger.Fund(sc.tx, ledger.Funding{AccountID: sc.AccountID, Provenance: apitypes.Granted, Credits: credits, Cause: cause, At: sc.now})
		sc.record(CreditsGranted, strconv.FormatInt(credits, 10))
		return nil
	})
	return booked, err
}

// SetEmail hands an account to another address. Logins through the old one end,
// and the new owner reviews the keys at their first.
func (s Support) SetEmail(ctx context.Context, account, newEmail string) error {
	email, err := parseAddress("The new address", newEmail)
	if err != nil {
		return err
	}
	err = s.change(ctx, account, func(sc supportCase) error {
		sc.tx.Queue(`UPDATE platform.accounts SET email = $2, email_key = $3 WHERE account_id = $1`, sc.AccountID, email.text, email.key)
		sc.forgetOwner()
		sc.record(EmailChanged, "")
		return nil
	})
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == pgerrcode.UniqueViolation {
		return errors.New("another account has that address")
	}
	return err
}

// Close ends an account for good: it revokes everything and erases the address.
// It returns the unspent bought credits, counting granted ones as spent first.
func (s Support) Close(ctx context.Context, account string) (unspentBought int64, err error) {
	err = s.change(ctx, account, func(sc supportCase) error {
		unspentBought = max(0, min(sc.Balance.Bought, sc.Balance.Remaining))
		sc.tx.Queue(`UPDATE platform.accounts SET email = NULL, email_key = NULL, closed_at = $2 WHERE account_id = $1`, sc.AccountID, sc.now)
		sc.forgetOwner()
		if _, err := revokeAllBut(ctx, sc.tx, sc.caller, sc.now, keepNone); err != nil {
			return err
		}
		sc.record(AccountClosed, "")
		return entitlement.SetStanding(ctx, sc.tx, sc.AccountID, entitlement.Standing{Tier: sc.Tier, Blocked: true})
	})
	return unspentBought, err
}

func (sc supportCase) forgetOwner() {
	sc.tx.Queue(`UPDATE platform.accounts SET proven_at = NULL, reviewed_at = NULL WHERE account_id = $1`, sc.AccountID)
	sc.tx.Queue(`DELETE FROM platform.login_tokens WHERE account_id = $1`, sc.AccountID)
	sc.tx.Queue(`DELETE FROM platform.owner_sessions WHERE account_id = $1`, sc.AccountID)
	entitlement.Disown(sc.tx, sc.AccountID)
}

// SetKeyBlocked stops one key, or lets it go on.
func (s Support) SetKeyBlocked(ctx context.Context, keyID string, blocked bool) error {
	state, what := entitlement.Active, KeyUnblocked
	if blocked {
		state, what = entitlement.Blocked, KeyBlocked
	}
	return s.changeKey(ctx, keyID, func(sc supportCase, keyID string) error {
		changed, err := entitlement.SetState(ctx, sc.tx, []string{keyID}, state, sc.now)
		sc.record(what, changed...)
		return err
	})
}

// MakeOperator gives a key the operator flag, which lasts until it is rotated.
func (s Support) MakeOperator(ctx context.Context, keyID string) error {
	return s.changeKey(ctx, keyID, func(sc supportCase, keyID string) error {
		entitlement.GrantOperator(sc.tx, keyID)
		sc.record(KeyMadeOperator, keyID)
		return nil
	})
}

// changeKey runs work on a live key.
func (s Support) changeKey(ctx context.Context, keyID string, work func(sc supportCase, keyID string) error) error {
	keyID = strings.TrimSpace(keyID)
	records, err := entitlement.Records(ctx, s.Pool, keyID)
	if err != nil {
		return err
	}
	if records[keyID] == nil {
		return errors.New("no key has this id; an id starts with key_, and `forumd account show` lists them")
	}
	return s.change(ctx, records[keyID].AccountID, func(sc supportCase) error {
		key, err := ownKey(ctx, sc.tx, sc.caller, keyID)
		if err != nil {
			return err
		}
		if key.State == entitlement.Revoked {
			return fmt.Errorf("%s has been revoked", keyID)
		}
		return work(sc, keyID)
	})
}
