package web

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
)

// Proxies are the networks whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// Peer names the caller for the sake of limits: an IPv4 address, or the /56
// that one IPv6 subscriber usually holds. It starts at the socket and follows
// X-Forwarded-For backwards only for as long as a trusted proxy wrote it.
func (p Proxies) Peer(r *http.Request) string {
	peer := parseHop(r.RemoteAddr)
	if p.trust(peer) {
		hops := strings.Split(strings.Join(r.Header.Values(echo.HeaderXForwardedFor), ","), ",")
		for _, text := range slices.Backward(hops) {
			hop := parseHop(strings.TrimSpace(text))
			if !hop.IsValid() {
				break
			}
			if peer = hop; !p.trust(hop) {
				break
			}
		}
	}
	if peer.Is6() {
		return netip.PrefixFrom(peer, 56).Masked().String()
	}
	return peer.String()
}

func (p Proxies) trust(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// parseHop reads an address with or without a port.
func parseHop(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}
