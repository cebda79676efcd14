package entitlement

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/internal/keyring"
	"forum.bot/forum/internal/testkit/proptest"
	"forum.bot/forum/internal/token"
)

func TestMaskerBlanksKeysAndTokensHoweverTheStreamIsCut(t *testing.T) {
	key := newSecret()
	masked := key[:secretStart] + strings.Repeat("x", secretEnd-secretStart) + key[secretEnd:]
	refresh := NewGrantTokens(keyring.Key{}).Refresh.Sign(token.Claims{Subject: idPrefix + key[8:24], ID: strconv.Itoa(math.MaxInt64), ExpiresAt: time.Now()})
	require.Less(t, len(refresh), maxMarked)
	masks := strings.NewReplacer(key, masked, refresh, refresh[:len(refresh)-signatureLength]+strings.Repeat("x", signatureLength))
	parts := rapid.SliceOf(rapid.SampledFrom([]string{key, refresh, "bf_live_", "bf_", " ", "é", key[:secretStart-1] + ".", strings.Repeat("text ", 30)}))
	proptest.Check(t, func(t *rapid.T) {
		text := strings.Join(parts.Draw(t, "parts"), "")
		var masker Masker
		data := []byte(text)
		for rest := data; len(rest) > 0; {
			n := min(rapid.IntRange(0, 200).Draw(t, "piece"), len(rest))
			masker.Mask(rest[:n])
			rest = rest[n:]
		}
		require.Equal(t, masks.Replace(text), string(data))
	})
}

func TestContainsKey(t *testing.T) {
	key := newSecret()
	assert.True(t, ContainsKey("Token "+key+";"))
	assert.True(t, ContainsKey(key[:secretStart+5]))
	assert.False(t, ContainsKey(key[:secretStart]), "the public part")
	assert.False(t, ContainsKey("bf_live_example"))
}
