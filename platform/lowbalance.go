package platform

import (
	"context"
	"strconv"

	"github.com/riverqueue/river"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/postgres"
)

// SetLowMark sets the balance below which the owner is mailed; 0 is never.
func (c *Core) SetLowMark(ctx context.Context, caller Caller, credits int64) error {
	if credits < 0 || credits > contracts.MaxCredits {
		return envelope.Invalid("The threshold must be a whole number of credits from 0 to 1,000,000,000,000.")
	}
	return c.changeAsOwner(ctx, caller, func(tx *postgres.Tx) error {
		c.ledger.SetLowMark(tx, caller.AccountID, credits)
		record(tx, caller, c.now(), LowMarkChanged, strconv.FormatInt(credits, 10))
		return nil
	})
}

// queueLowBalanceMail turns each dip that the ledger has noted into a job, if
// the account's address has logged in. No other address is known to want mail.
func (c *Core) queueLowBalanceMail(ctx context.Context) error {
	return postgres.InTx(ctx, c.pool, func(tx *postgres.Tx) error {
		accountIDs, err := c.ledger.TakeLowBalances(ctx, tx)
		if err != nil || len(accountIDs) == 0 {
			return err
		}
		profiles, err := readProfiles(ctx, c.ledger, tx, accountIDs...)
		if err != nil {
			return err
		}
		for _, accountID := range accountIDs {
			if profile := profiles[accountID]; profile.Proven {
				if err := c.enqueue(ctx, tx, lowBalanceMail{accountID, profile.LowMark}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

type lowBalanceMail struct {
	AccountID string `json:"account_id"`
	LowMark   int64  `json:"low_mark"`
}

func (lowBalanceMail) Kind() string { return "low_balance_mail" }

type lowBalanceMailer struct {
	river.WorkerDefaults[lowBalanceMail]
	postman
}

func (m *lowBalanceMailer) Work(ctx context.Context, job *river.Job[lowBalanceMail]) error {
	c := m.core
	profile, err := c.Profile(ctx, Caller{AccountID: job.Args.AccountID})
	if err != nil || !profile.Proven {
		return err
	}
	return m.deliver(ctx, profile.Email, letter{
		Subject: c.SellerName + ": your balance is low",
		Lead: message.NewPrinter(language.English).Sprintf("The balance of account %s fell below %d credits, and is now %d. Calls stop when it runs out.",
			profile.AccountID, job.Args.LowMark, profile.Balance.Remaining),
		Button: "Buy credits", URL: c.Links.Pay(profile.AccountID),
		Closing: "You can change the threshold, or turn these mails off, by logging in at " + c.Links.Site + "/login",
	})
}
