package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
)

// yardstickRole makes this program a yardstick: "bare", modelRole, toolRole, or a URL to proxy to.
const yardstickRole = "BENCH_YARDSTICK"

// yardstick returns the work of a server that does no charging.
func yardstick(baseURL string, asked request, want string) *benchCase {
	return &benchCase{baseURL: baseURL, requests: []request{asked}, want: want}
}

// serveYardstick serves on the socket that startYardstick has passed down.
func serveYardstick(role string) error {
	socket, err := net.FileListener(os.NewFile(3, "socket"))
	if err != nil {
		return err
	}
	answer := []byte(`{"status":"ok"}`)
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	})
	if role == modelRole {
		handler = serveModel()
	}
	if role == toolRole {
		handler = serveTool()
	}
	if target, err := url.Parse(role); err == nil && target.Host != "" {
		proxy := httputil.NewSingleHostReverseProxy(target)
		// With the default of two, it would measure the opening of connections.
		proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 2000}
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Otherwise an answer that begins at once can close the body under the transport.
			_ = http.NewResponseController(w).EnableFullDuplex()
			proxy.ServeHTTP(w, r)
		})
	}
	return http.Serve(socket, handler) //nolint:gosec // Bare means without deadlines too.
}

// startYardstick runs one in a process of its own, as the server has, and returns its URL.
func (r *rig) startYardstick(role string) (string, error) {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	defer socket.Close()
	file, err := socket.File()
	if err != nil {
		return "", err
	}
	defer file.Close()
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(self) //nolint:gosec,noctx // It is this program, and the rig stops it.
	cmd.Env, cmd.ExtraFiles = []string{yardstickRole + "=" + role}, []*os.File{file}
	return fmt.Sprint("http://", socket.Addr()), r.start(cmd)
}
