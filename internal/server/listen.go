package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"

	"github.com/slowmode/slowmode/internal/configfile"
)

// endpoint is one listener and, once it is served, its server.
type endpoint struct {
	listener net.Listener
	server   *http.Server
}

func (e *endpoint) address() string {
	if e == nil {
		return configfile.Off
	}
	addr := e.listener.Addr()
	if addr.Network() == "unix" {
		return "unix:" + addr.String()
	}
	return addr.String()
}

// listen opens the address that the named setting gives, or returns nil if it
// is off. A unix socket gets the permissions in mode.
func listen(ctx context.Context, setting, address string, mode fs.FileMode) (*endpoint, error) {
	if address == configfile.Off {
		return nil, nil
	}
	var listener net.Listener
	var err error
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		listener, err = listenUnix(ctx, path, mode)
	} else {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if err == nil {
		return &endpoint{listener: listener}, nil
	}
	remedy := "choose another address"
	if errors.Is(err, syscall.EADDRINUSE) {
		remedy = "stop the program that has it, or " + remedy
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return nil, fmt.Errorf("cannot listen on %s (%w); %s with %q in the file or --%s", address, err, remedy, setting, setting)
}

func listenUnix(ctx context.Context, path string, mode fs.FileMode) (net.Listener, error) {
	// A process that was killed leaves its socket file behind.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // if this fails, so does Listen
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
