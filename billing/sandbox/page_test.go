package sandbox

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

var button = regexp.MustCompile(`name="action" value="(\w+)"`)

func (r *rig) buttons(page string) (actions []string) {
	r.t.Helper()
	for _, match := range button.FindAllSubmatch(r.browser.Get(page).Want(http.StatusOK).Body, -1) {
		actions = append(actions, string(match[1]))
	}
	return actions
}

func TestABarePostPaysOnceAndTheWebhookComesFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	page := r.open(order("Credits"))
	for range 2 {
		assert.Equal(t, "https://site.example/paid", r.browser.Post(page, "").Want(http.StatusSeeOther).Header.Get("Location"))
	}
	assert.Equal(t, []string{"checkout.session.completed"}, r.takeHeard())
	assert.Equal(t, map[string]int64{"acct_1": 1000}, r.Totals().NetMinor)
}

func TestThePageOffersWhatCanHappenNext(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	page := r.open(order("Credits"))
	for _, step := range []struct {
		form, shows string
		buttons     []string
		netMinor    int64
	}{
		{"action=cancel", "Pay 10.00 USD", []string{"pay", "decline", "cancel"}, 0},
		{"action=decline", "declined", []string{"pay", "decline", "cancel"}, 0},
		{"action=pay", "10.00 USD paid", []string{"refund", "dispute"}, 1000},
		{"action=refund&amount_minor=5", "0.05 USD", []string{"refund", "dispute", "fail_refund"}, 995},
		{"action=fail_refund", "Refund, failed", []string{"refund", "dispute"}, 1000},
		{"action=dispute&amount_minor=", "Dispute, open", []string{"dispute", "win_dispute", "lose_dispute"}, 0},
		{"action=lose_dispute", "Dispute, lost", []string{"dispute", "win_dispute"}, 0},
		{"action=win_dispute", "Dispute, won", []string{"refund", "dispute"}, 1000},
	} {
		r.browser.Post(page, step.form).Want(http.StatusSeeOther)
		assert.Contains(t, string(r.browser.Get(page).Body), step.shows, step.form)
		assert.Equal(t, step.buttons, r.buttons(page), step.form)
		assert.Equal(t, step.netMinor, r.Totals().NetMinor["acct_1"], step.form)
	}
}

func TestThePageRefusesWhatCannotHappen(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	page := r.open(order("Credits"))
	for form, status := range map[string]int{
		"action=refund": 409, "action=dispute": 409, "action=win_dispute": 409, "action=steal": 409,
		"amount_minor=-1": 409, "amount_minor=1.5": 400, "action=%zz": 400,
	} {
		r.browser.Post(page, form).Want(status)
	}
	r.browser.With("Sec-Fetch-Site", "cross-site").Post(page, "").Want(http.StatusForbidden)
	r.browser.Post("/pay/none", "").Want(http.StatusNotFound)
	r.browser.Get("/pay/none").Want(http.StatusNotFound)

	r.clock.Advance(pageLifetime)
	r.browser.Post(page, "").Want(http.StatusConflict)
	assert.Empty(t, r.buttons(page))
	assert.Empty(t, r.Totals().NetMinor)
	assert.Empty(t, r.takeHeard())
}

func TestThePageIsMarkedAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	response := r.browser.Get(r.open(order("<img src=x>")))
	assert.Contains(t, string(response.Body), "Sandbox.")
	assert.Contains(t, string(response.Body), "&lt;img src=x&gt;")
	assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
}

func TestMoneyHasItsCurrencysDecimals(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]string{"usd": "10.50 USD", "jpy": "1050 JPY", "kwd": "1.050 KWD", "zzz": "10.50 ZZZ"} {
		view := pageView{payment: payment{Currency: code}}
		assert.Equal(t, want, view.Money(1050))
	}
}
