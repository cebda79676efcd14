package publicnet_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/publicnet"
)

// This test only reads addresses. The console's tests show that the transport refuses
// a server of theirs on loopback.
func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `1.2.3.4 100.128.0.1 172.32.0.1 ::ffff:1.2.3.4 2a00::1`,
		false: `0.0.0.0 0.1.2.3 127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 168.63.129.16 192.0.0.1 198.19.0.1 224.0.0.1
			255.255.255.255 :: ::1 ::10.1.2.3 ::ffff:10.1.2.3 64:ff9b::a01:203 2002:a01:203:: 2001::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1 2a00::1%eth0`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, publicnet.IsPublic(netip.MustParseAddr(address)), address)
		}
	}
	assert.False(t, publicnet.IsPublic(netip.Addr{}))
}
