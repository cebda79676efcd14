package web

import (
	"net"
	"net/http"
	"time"
)

// NewTransport returns a transport for calls to another server, whose fields may
// be changed before its first use. It uses no proxy.
//
// Calls over HTTP/2 share one connection, and one that has gone silent would fail
// them all until TCP gave up. So a quiet connection is pinged, and replaced within
// five seconds if it is dead.
func NewTransport() *http.Transport {
	const connectTimeout = 8 * time.Second
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     30 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 3 * time.Second},
	}
}
