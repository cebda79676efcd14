package main

import (
	"io"
	"net"
	"time"
)

// relayWithDelay stands for the network before a managed database. It passes
// what clients send on to target after delay, and the answers back at once.
func relayWithDelay(socket net.Listener, target string, delay time.Duration) {
	for {
		client, err := socket.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			database, err := net.Dial("tcp", target) //nolint:noctx // Loopback answers at once.
			if err != nil {
				return
			}
			defer database.Close()
			go func() { _, _ = io.Copy(client, database) }()
			_, _ = io.CopyBuffer(delayed{database, delay}, struct{ io.Reader }{client}, make([]byte, 1<<20))
		}()
	}
}

type delayed struct {
	to    io.Writer
	delay time.Duration
}

func (d delayed) Write(p []byte) (int, error) {
	time.Sleep(d.delay)
	return d.to.Write(p)
}
