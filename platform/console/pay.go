package console

import (
	"errors"
	"strconv"

	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

const maxSuggestions = 4

var (
	payPage      = newPage[checkout]("pay")
	returnedPage = newPage[outcome]("returned")
)

type checkout struct {
	platform.Payer
	Suggestions []suggestion
}

type suggestion struct{ AmountMinor, Credits int64 }

// suggest returns the least top-up, and the next round amounts that are allowed.
func suggest(money contracts.Money) []suggestion {
	suggestions := []suggestion{{money.MinTopupMinor, money.MinTopupMinor * money.CreditsPerMinor}}
	for _, major := range []int64{5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000} {
		if minor := major * minorPerMajor; minor > money.MinTopupMinor && minor <= money.MaxTopupMinor {
			suggestions = append(suggestions, suggestion{minor, minor * money.CreditsPerMinor})
		}
	}
	return suggestions[:min(len(suggestions), maxSuggestions)]
}

func (v *visit) payer() (platform.Payer, error) {
	return v.core.Payer(v.ctx(), web.Param(v.c, "token"), v.requestID())
}

func (v *visit) payPage() error {
	payer, err := v.payer()
	if err != nil {
		return err
	}
	v.allowHostedPages()
	return payPage.show(v, checkout{Payer: payer, Suggestions: suggest(v.core.Contracts.Money)})
}

func (v *visit) pay() error {
	payer, err := v.payer()
	if err != nil {
		return err
	}
	payment, err := v.openPayment(payer)
	switch {
	case errors.Is(err, platform.ErrAlreadyVerified):
		return v.seeOther(v.c.Request().URL.EscapedPath())
	case err != nil:
		return v.refused(err).payPage()
	case payment.HostedURL == "":
		// The form was sent again after its payment had ended.
		return v.seeOther("/paid/" + payment.IntentID)
	}
	return v.seeOther(payment.HostedURL)
}

func (v *visit) openPayment(payer platform.Payer) (platform.Payment, error) {
	if v.form.Has("card") {
		return payer.Verify(v.ctx(), v.marker("card"))
	}
	money := v.core.Contracts.Money
	amountMinor, ok := parseAmount(v.field("amount"), money.Currency)
	if !ok {
		return platform.Payment{}, envelope.Invalid("Enter an amount in %s such as 25 or 25.50, with a point before the cents.", money.Currency)
	}
	payment, err := payer.TopUp(v.ctx(), amountMinor, v.marker(strconv.FormatInt(amountMinor, 10)))
	if envelope.Is(err, envelope.InvalidParams) {
		// The amount is all that a payer chooses, and Core's words are for agents.
		err = envelope.Invalid("Enter an amount from %s to %s.",
			contracts.FormatAmount(money.MinTopupMinor, money.Currency), contracts.FormatAmount(money.MaxTopupMinor, money.Currency))
	}
	return payment, err
}

type outcome struct {
	platform.Payment
	PayURL string
}

// returned cannot tell an owner who has turned back from one whose payment is
// not confirmed yet, so its page speaks to both.
func (v *visit) returned() error {
	payment, payURL, err := v.core.Returned(v.ctx(), web.Param(v.c, "intent_id"), v.requestID())
	if err != nil {
		return err
	}
	return returnedPage.show(v, outcome{Payment: payment, PayURL: payURL})
}
