package platform_test

import (
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

func mustVerify(t *testing.T, p *platformtest.Platform, a platformtest.Account) bool {
	t.Helper()
	key, err := entitlement.NewMaster(p.Pool).Find(a.Key.Secret)
	require.NoError(t, err)
	view := apitest.Decode[apitypes.AccountView](a.Get("/v1/account").Want(http.StatusOK))
	assert.Equal(t, key.MustVerify, view.VerificationRequired != nil)
	return key.MustVerify
}

func TestFreeAccountsAreExactAcrossNodes(t *testing.T) {
	t.Parallel()
	p := platformtest.Start(t, platformtest.Options{NoWorker: true, FreeAccountsPerDay: 10})
	first := p.SignUp()
	p.API.Once().Post("/v1/accounts", p.SignupBody(first.Email)).WantError(envelope.EmailExists)

	var (
		signups sync.WaitGroup
		free    atomic.Int64
	)
	for _, node := range []*apitest.Client{p.API, p.AnotherAPI(), p.AnotherAPI()} {
		for range 12 {
			signups.Go(func() {
				signup := apitest.Decode[apitypes.SignupResponse](node.Once().Post("/v1/accounts", p.SignupBody(rand.Text()+"@example.com")).Want(http.StatusCreated))
				assert.EqualValues(t, 1000, signup.Grant.Credits)
				if signup.VerificationRequired == nil {
					free.Add(1)
				}
			})
		}
	}
	signups.Wait()
	assert.EqualValues(t, 9, free.Load())
	assert.Equal(t, 27, count(t, p, `entitlement.standings WHERE must_verify`))

	late := p.SignUp()
	p.Clock.Advance(24 * time.Hour)
	assert.False(t, mustVerify(t, p, p.SignUp()), "a new day has new places")
	assert.True(t, mustVerify(t, p, late), "which are for its own accounts")
}

func TestOnlyVerificationEndsMustVerify(t *testing.T) {
	t.Parallel()
	p := platformtest.Start(t, platformtest.Options{NoWorker: true, FreeAccountsPerDay: 1})
	free, carded, paid := p.SignUp(), p.SignUp(), p.SignUp()
	assert.False(t, mustVerify(t, p, free))
	for _, blocked := range []bool{true, false} {
		require.NoError(t, p.Commands.SetAccountBlocked(t.Context(), platform.HostCommand(), carded.ID, blocked))
	}
	require.True(t, mustVerify(t, p, carded))

	payURL := apitest.Decode[apitypes.AccountView](carded.Get("/v1/account")).VerificationRequired.ActionURL
	assert.Contains(t, string(p.Site.Get(payURL).Want(http.StatusOK).Body), "needs a card")
	hostedURL := p.Site.Post(payURL, "marker=m&card=attach").Want(http.StatusSeeOther).Header.Get("Location")
	p.Site.Post(hostedURL, "").Want(http.StatusSeeOther)
	p.Pay(paid.TopUp(1000))
	assert.False(t, mustVerify(t, p, carded))
	assert.False(t, mustVerify(t, p, paid))
}
