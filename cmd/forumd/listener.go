package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// listener is one of the node's ports.
type listener struct {
	name, addr string
	// url is the public base URL.
	url string
	// on is false for a listener that other nodes serve.
	on bool

	socket  net.Listener
	handler http.Handler
}

// nearestURL is where this node reaches the listener: its own port if it has one,
// since the public name may not lead back here from inside.
func (l *listener) nearestURL() string {
	if l.on {
		return "http://" + l.socket.Addr().String()
	}
	return l.url
}

func (c *config) listeners() []*listener {
	return []*listener{&c.api, &c.site, &c.gate, &c.board, &c.ops}
}

// listen takes every port before anything else is started, so that one in use
// fails at once, and fills in the URLs that default to them.
func (c *config) listen(ctx context.Context) (err error) {
	for _, l := range c.listeners() {
		if l.on {
			if l.socket, err = new(net.ListenConfig).Listen(ctx, "tcp", l.addr); err != nil {
				return fmt.Errorf("FORUM_%s_ADDR: %w", strings.ToUpper(l.name), err)
			}
			// Port 0 has become a real one.
			host, _, _ := net.SplitHostPort(l.addr)
			_, port, _ := net.SplitHostPort(l.socket.Addr().String())
			l.addr = net.JoinHostPort(host, port)
		}
		l.url = cmp.Or(l.url, "http://"+l.addr)
	}
	return nil
}
