package sandbox

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/apitest"
)

func TestStateSurvivesAKillInTheMiddleOfAWrite(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "state")
	first := newRig(t, file)
	created := first.create("key", order("Credits"))
	page := *apitest.Decode[sessionObject](created).URL
	require.NoError(t, first.Do(t.Context(), page, Pay, 0))
	require.NoError(t, appendLine(file, []byte(`{"payment":{"tok`)))

	second := newRig(t, file)
	assert.Equal(t, created.Body, second.create("key", order("Credits")).Body)
	require.NoError(t, second.Do(t.Context(), page, Refund, 300))

	third := newRig(t, file)
	assert.Equal(t, map[string]int64{"acct_1": 700}, third.Totals().NetMinor)
	assert.Equal(t, second.stripe.Get("/v1/events").Body, third.stripe.Get("/v1/events").Body)
}

func TestAChangeThatCannotBeSavedDoesNotHappen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := newRig(t, filepath.Join(dir, "state"))
	page := r.open(order("Credits"))
	require.NoError(t, os.RemoveAll(dir))

	r.browser.Post(page, "").Want(http.StatusInternalServerError)
	r.create("key", order("Credits")).Want(http.StatusServiceUnavailable)
	assert.Equal(t, 1, r.Totals().OpenPages)
	assert.Empty(t, r.takeHeard())
}
