package demo

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/slowmode/slowmode/internal/configfile"
)

// door is the one peer that the demo's guard trusts. No connection over TCP can pass for it.
const door = "unix"

// throughDoor vouches for each visitor's address. The demo's visitors connect from
// loopback, which a guard on its own would report as a proxy that is not trusted.
func throughDoor(guarded http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visitor, _, err := net.SplitHostPort(r.RemoteAddr)
		if err != nil {
			visitor = "127.0.0.1" // on a unix socket
		}
		r = r.Clone(r.Context())
		r.RemoteAddr = door
		r.Header.Set("X-Forwarded-For", visitor)
		guarded.ServeHTTP(w, r)
	})
}

// listen opens the visitors' address, "host:port" or "unix:/path".
func listen(address string) (net.Listener, error) {
	if address == configfile.Off {
		return nil, errors.New("the demo's apps cannot be off; give --listen an address")
	}
	network := "tcp"
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		network, address = "unix", path
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

func addressOf(listener net.Listener) string {
	if addr := listener.Addr(); addr.Network() == "unix" {
		return "unix:" + addr.String()
	}
	return listener.Addr().String()
}
