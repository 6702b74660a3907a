package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"time"
)

// appIdle is shorter than the keep-alive of common app servers (two seconds
// and up), so that a write is not sent on a connection that the app is closing.
const appIdle = 1500 * time.Millisecond

// upstream is the app's address and the connections to it.
type upstream struct {
	scheme, host string
	transport    *http.Transport
}

func newUpstream(address string, t timeouts) *upstream {
	dialer := &net.Dialer{Timeout: t.connect}
	u := &upstream{transport: &http.Transport{
		DialContext:           dialer.DialContext,
		TLSClientConfig:       &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout:   t.connect,
		ResponseHeaderTimeout: t.answer,
		IdleConnTimeout:       appIdle,
		MaxIdleConnsPerHost:   1024,
		DisableCompression:    true,
	}}
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		u.scheme, u.host = "http", "localhost"
		u.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", path)
		}
	} else {
		u.scheme, u.host, _ = strings.Cut(address, "://")
	}
	return u
}
