// Package publicnet makes requests to addresses that a stranger has chosen, and
// keeps them off this machine and its networks.
package publicnet

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"

	"forum.bot/forum/internal/web"
)

// ErrNotPublic is in the chain of the error for an address that was not dialled.
var ErrNotPublic = errors.New("the address is not on the public internet")

// NewTransport returns a transport that connects only to public addresses. It checks
// each one as it is dialled, so a name cannot resolve to another after the check.
func NewTransport() *http.Transport {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(address); err != nil || !IsPublic(target.Addr()) {
			return ErrNotPublic
		}
		return nil
	}}
	transport := web.NewTransport()
	transport.DialContext, transport.DisableKeepAlives, transport.MaxResponseHeaderBytes = dialer.DialContext, true, 32<<10
	return transport
}

var (
	// All of IPv6 outside this is local, or a way to write an IPv4 address.
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// special has the ranges that [netip.Addr] takes for global, though they are not.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, and some VPNs
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),     // protocols
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarks
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocols, such as Teredo
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// IsPublic reports whether an address is on the public internet.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}
