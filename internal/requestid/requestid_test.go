package requestid_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/internal/requestid"
	"forum.bot/forum/internal/testkit/proptest"
)

func TestTextKeepsAnIDAndItsOrder(t *testing.T) {
	ids := rapid.Custom(func(t *rapid.T) requestid.ID {
		return requestid.New(time.UnixMicro(rapid.Int64Range(0, 1<<55-1).Draw(t, "micros")))
	})
	proptest.Check(t, func(t *rapid.T) {
		a, b := ids.Draw(t, "a"), ids.Draw(t, "b")
		parsed, ok := requestid.Parse(strings.ToUpper(a.String()))
		require.True(t, ok)
		require.Equal(t, a, parsed)
		require.Equal(t, cmp.Compare(a.String(), b.String()), a.Compare(b))
	})
}

func TestOtherTextIsNoID(t *testing.T) {
	id := requestid.New(time.Now()).String()
	for _, text := range []string{"", "req_", id[1:], id + "0", "key_" + id[4:], id[:23] + "z", "req_+" + id[5:]} {
		_, ok := requestid.Parse(text)
		assert.False(t, ok, text)
	}
}
