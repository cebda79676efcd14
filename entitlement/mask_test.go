package entitlement

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/internal/testkit/proptest"
)

func TestMaskerBlanksKeysHoweverTheStreamIsCut(t *testing.T) {
	key := newSecret()
	masked := key[:secretStart] + strings.Repeat("x", secretEnd-secretStart) + key[secretEnd:]
	parts := rapid.SliceOf(rapid.SampledFrom([]string{key, "bf_live_", "bf_", " ", "é", key[:secretStart-1] + ".", strings.Repeat("text ", 30)}))
	proptest.Check(t, func(t *rapid.T) {
		text := strings.Join(parts.Draw(t, "parts"), "")
		var masker Masker
		data := []byte(text)
		for rest := data; len(rest) > 0; {
			n := min(rapid.IntRange(0, 200).Draw(t, "piece"), len(rest))
			masker.Mask(rest[:n])
			rest = rest[n:]
		}
		require.Equal(t, strings.ReplaceAll(text, key, masked), string(data))
	})
}

func TestContainsKey(t *testing.T) {
	key := newSecret()
	assert.True(t, ContainsKey("Token "+key+";"))
	assert.True(t, ContainsKey(key[:secretStart+5]))
	assert.False(t, ContainsKey(key[:secretStart]), "the public part")
	assert.False(t, ContainsKey("bf_live_example"))
}
