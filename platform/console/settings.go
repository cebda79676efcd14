package console

import "forum.bot/forum/internal/envelope"

var settingsPage = newPage[struct{}]("settings")

func (v *visit) settingsPage() error { return settingsPage.show(v, struct{}{}) }

func (v *visit) setThreshold() error {
	credits, ok := parseWhole(v.field("threshold"))
	if !ok {
		return v.refused(envelope.Invalid("Enter a whole number of credits such as 5,000, or 0 for no mail.")).settingsPage()
	}
	if err := v.core.SetLowBalanceThreshold(v.ctx(), v.principal, credits); err != nil {
		return v.refused(err).settingsPage()
	}
	return v.seeOther("/console/settings?done=threshold")
}
