package entitlement

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	contracts "forum.bot/forum/contracts_vendor"
)

func accepted(secret string) bool {
	_, ok := idOf(secret)
	return ok && wellFormed(secret)
}

func TestChecksumCatchesAnyOneSlip(t *testing.T) {
	for range 100 {
		secret := newSecret()
		require.Regexp(t, contracts.Key.Pattern, secret)
		require.True(t, accepted(secret))
		for i := range secret {
			slipped := []byte(secret)
			slipped[i] ^= 1
			require.False(t, accepted(string(slipped)), "byte %d", i)
		}
	}
}

// Whatever is accepted goes into a query, so it must have the published shape,
// even if whoever made it up computed the checksum.
func FuzzSecret(f *testing.F) {
	pattern := regexp.MustCompile(contracts.Key.Pattern)
	f.Add(newSecret()[:68])
	f.Add("bf_live_" + string(make([]byte, 60)))
	f.Add("bf_live_" + "____________________________________________________________")
	f.Fuzz(func(t *testing.T, body string) {
		for _, secret := range []string{body, body + "_" + string(checksum(body))} {
			if accepted(secret) {
				require.Regexp(t, pattern, secret)
			}
		}
	})
}
