package api_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/apitest"
	"forum.bot/forum/internal/testkit/platformtest"
	"forum.bot/forum/platform"
)

// addKeys gives an account keys that are older than its first, and that share
// their times in threes, as those revoked together do.
func addKeys(t *testing.T, p *platformtest.Platform, a platformtest.Account, live, revoked int) {
	t.Helper()
	_, err := p.Pool.Exec(t.Context(), `
		INSERT INTO entitlement.keys (key_id, account_id, secret_hash, name, by_session, created_at, state, ended_at)
		SELECT 'key_' || n, $1::text, '', '', false, $4::timestamptz - (1 + n / 3) * interval '1 second',
			CASE WHEN n > $3::int THEN 'active' ELSE 'revoked' END, CASE WHEN n <= $3 THEN $4 - n / 3 * interval '1 millisecond' END
		FROM generate_series(1, $2::int + $3) n`, a.ID, live, revoked, a.Key.CreatedAt)
	require.NoError(t, err)
}

func keyPage(client *apitest.Client, url string) apitypes.KeyList {
	return apitest.Decode[apitypes.KeyList](client.Get(url).Want(http.StatusOK))
}

func TestFirstPageHasEveryLiveKey(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	addKeys(t, p, a, 999, 1500)

	first := keyPage(a.Client, "/v1/keys")
	states := map[apitypes.KeyState]int{}
	for i, key := range first.Keys {
		states[key.State]++
		require.False(t, i > 0 && key.CreatedAt.After(first.Keys[i-1].CreatedAt), "newest first")
	}
	assert.Equal(t, map[apitypes.KeyState]int{apitypes.KeyActive: 1000, apitypes.KeyRevoked: 1000}, states)
	last := keyPage(a.Client, first.Page.NextURL)
	assert.Len(t, last.Keys, 500)
	assert.Zero(t, last.Page)
}

func TestPagesOfKeysMissNone(t *testing.T) {
	p := start(t)
	a := p.SignUp()
	addKeys(t, p, a, 10, 12)
	require.NoError(t, p.Commands.MakeOperator(t.Context(), platform.HostCommand(), a.Key.KeyID))

	for _, next := range []string{"/v1/keys?limit=4", "/v1/keys?limit=11", "/v1/operator/accounts/" + a.Email + "?limit=5"} {
		seen := map[string]int{}
		for next != "" {
			list := keyPage(a.Client, next)
			require.NotEmpty(t, list.Keys)
			for _, key := range list.Keys {
				seen[key.KeyID]++
				assert.Equal(t, 1, seen[key.KeyID], key.KeyID)
			}
			next = list.Page.NextURL
		}
		assert.Len(t, seen, 23)
	}

	// Revoking what a page has shown moves those keys, but not the place in the list.
	seen := map[string]bool{}
	for next := "/v1/keys?limit=3"; next != ""; {
		list := keyPage(a.Client, next)
		for _, key := range list.Keys {
			if seen[key.KeyID] = true; key.KeyID != a.Key.KeyID {
				a.Do(http.MethodDelete, "/v1/keys/"+key.KeyID, "").Want(http.StatusNoContent)
			}
		}
		next = list.Page.NextURL
	}
	assert.Len(t, seen, 23)
}

func TestBadPagesAreRefused(t *testing.T) {
	a := start(t).SignUp()
	for url, cause := range map[string]string{
		"/v1/keys?limit=2001":           "from 1 to 2000",
		"/v1/keys?before=key_1":         "next_before",
		"/v1/account/events?limit=0":    "from 1 to 200",
		"/v1/account/events?before=x":   "next_before",
		"/v1/account/payments?limit=1.": "from 1 to 200",
	} {
		assert.Contains(t, a.Get(url).WantError(envelope.InvalidParams).Message, cause, url)
	}
	a.Get("/v1/keys?before=ended.99999999999999999.key_1").Want(http.StatusOK)
}
