//go:build faults

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/testdb"
)

func TestFaultMailServerIsDown(t *testing.T) {
	t.Parallel()
	l := startLoad(t, testdb.URL(t))
	l.Mail.SetDown(true)
	l.awaitCustomers()
	l.awaitCustomers()
	l.end()
	require.Eventually(t, func() bool { return l.Mail.Refused() >= customersAtOnce }, patience, retryPause)
	assert.Zero(t, l.retries.Load(), "requests must not depend on the mail server")
	last := l.customers()[len(l.customers())-1]
	require.Zero(t, l.Mail.Unread(last.Email))

	l.Mail.SetDown(false)
	back := time.Now()
	for _, c := range l.customers() {
		require.Eventually(t, func() bool { return l.Mail.Unread(c.Email) > 0 }, patience, time.Millisecond)
	}
	l.recovered(back)
	l.check()

	_, token, _ := strings.Cut(l.Mail.Next(last.Email).Link(), "token=")
	l.pair[1].API.Post("/v1/sessions", `{"token":"`+token+`"}`).Want(http.StatusCreated)
}
