// Package server runs a guard as a program: its listeners, the proxy to the
// app or the answers to a front server's checks, reloading and draining.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/storeurl"
	"github.com/slowmode/slowmode/store"
)

const maxHeaderBytes = 64 << 10

// timeouts bound how long a peer may make the server wait. None of them
// bounds an exchange that keeps moving.
type timeouts struct {
	header  time.Duration // for a request's headers, or a TLS handshake; also between requests, in a crowd
	idle    time.Duration // between requests; longer than front servers keep theirs
	stall   time.Duration // for more of a body, or for the visitor to take more of an answer
	connect time.Duration // to reach the app
	answer  time.Duration // for the app's status line
	streams time.Duration // for event streams to end in a drain
}

var defaultTimeouts = timeouts{
	header:  10 * time.Second,
	idle:    130 * time.Second,
	stall:   30 * time.Second,
	connect: 5 * time.Second,
	answer:  5 * time.Minute,
	streams: 3 * time.Second,
}

// Options are what a server needs besides its file.
type Options struct {
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// AdminToken opens the admin listener. If it is empty the token is read
	// from TokenFile, which is made on first use.
	AdminToken string
	// TokenFile defaults to slowmode.token in the file's folder.
	TokenFile string
	// APIToken opens only check and refund.
	APIToken string

	timeouts timeouts
}

// Server is a running guard. Its methods are safe for concurrent use.
type Server struct {
	log      *slog.Logger
	timeouts timeouts
	started  *configfile.File
	store    store.Store
	guard    *slowmode.Guard

	visitors, admin *endpoint // nil when off
	failed          chan error

	reloading sync.Mutex
	site      atomic.Pointer[site]
	appErrors *throttledLog

	// streams ends early in a drain, and life once the drain is over.
	life, streams       context.Context
	endLife, endStreams context.CancelFunc
}

// Start opens the listeners and the store, and serves until Shutdown.
// ctx bounds only the start.
func Start(ctx context.Context, file *configfile.File, o Options) (*Server, error) {
	s := &Server{
		log:      cmp.Or(o.Logger, slog.Default()),
		timeouts: cmp.Or(o.timeouts, defaultTimeouts),
		started:  file,
		failed:   make(chan error, 2),
	}
	s.appErrors = newThrottledLog(s.log, "the app failed")
	s.life, s.endLife = context.WithCancel(context.WithoutCancel(ctx))
	s.streams, s.endStreams = context.WithCancel(s.life)
	if err := s.start(ctx, file, o); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, file *configfile.File, o Options) (err error) {
	// Ports come first: a second copy started by mistake then touches nothing.
	if s.visitors, err = listen(ctx, "listen", file.Listen, 0o666); err != nil {
		return err
	}
	if s.admin, err = listen(ctx, "admin", file.Admin, 0o660); err != nil {
		return err
	}
	if s.store, err = storeurl.Open(ctx, file.Store, file.Dir); err != nil {
		return fmt.Errorf("store: %w", err)
	}
	first, err := s.newSite(file)
	if err != nil {
		return err
	}
	s.site.Store(first)
	if s.guard, err = slowmode.New(first.config); err != nil {
		return err
	}
	first.attach(s.guard)

	if s.admin != nil {
		panel, err := s.newAdmin(file, o)
		if err != nil {
			return err
		}
		s.serve(s.admin, panel, nil)
	}
	if s.visitors != nil {
		var secure *tls.Config
		if first.certificate != nil {
			secure = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate}
		}
		s.serve(s.visitors, nil, secure)
	}
	return nil
}

func (s *Server) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.site.Load().certificate, nil
}

// serve starts answering on e, with handler or else with the site in force.
func (s *Server) serve(e *endpoint, handler http.Handler, secure *tls.Config) {
	idle := new(idlers)
	go idle.watch(s.life, s.timeouts.header)
	e.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength != 0 {
				// Even a refused request's body is read, to keep the connection.
				_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.timeouts.stall))
			}
			if handler != nil {
				handler.ServeHTTP(w, r)
			} else {
				s.site.Load().handler.ServeHTTP(w, r)
			}
		}),
		ConnState:                    idle.note,
		TLSConfig:                    secure,
		ReadHeaderTimeout:            s.timeouts.header,
		IdleTimeout:                  s.timeouts.idle,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		HTTP2:                        &http.HTTP2Config{WriteByteTimeout: s.timeouts.stall},
		ErrorLog:                     newThrottledLog(s.log, "a connection failed").std(),
	}
	go func() {
		var err error
		if secure != nil {
			err = e.server.ServeTLS(e.listener, "", "")
		} else {
			err = e.server.Serve(e.listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			s.failed <- fmt.Errorf("serving %s: %w", e.address(), err)
		}
	}()
}

// Addr is where visitors connect: "host:port", "unix:/path" or "off".
func (s *Server) Addr() string { return s.visitors.address() }

// AdminAddr is Addr for the admin listener.
func (s *Server) AdminAddr() string { return s.admin.address() }

// Guard returns the guard, which stays the same across reloads.
func (s *Server) Guard() *slowmode.Guard { return s.guard }

// Failed delivers the error of a listener that stopped by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Reload puts file in force for the next request, keeping hits and
// connections, and logs which of its changes need a restart. After an error
// nothing has changed.
func (s *Server) Reload(file *configfile.File) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.life.Err() != nil {
		return http.ErrServerClosed
	}
	if s.visitors != nil && file.Upstream == "" && file.ForwardAuth == "" {
		return errors.New("turning listen off needs a restart")
	}
	next, err := s.newSite(file)
	if err != nil {
		return err
	}
	old := s.site.Load()
	if err := s.guard.Reload(next.config); err != nil {
		next.retire(old)
		return err
	}
	next.certificate = cmp.Or(next.certificate, old.certificate)
	next.attach(s.guard)
	s.site.Store(next)
	old.retire(next)
	if settings := needRestart(s.started, file); len(settings) > 0 {
		s.log.Warn("some changes need a restart", "settings", strings.Join(settings, ","))
	}
	return nil
}

func needRestart(old, next *configfile.File) (settings []string) {
	note := func(name string, changed bool) {
		if changed {
			settings = append(settings, name)
		}
	}
	note("listen", old.Listen != next.Listen)
	note("admin", old.Admin != next.Admin)
	note("store", old.Store != next.Store)
	note("tls", (old.TLS.Cert == "") != (next.TLS.Cert == ""))
	note("namespace", old.Guard.Namespace != next.Guard.Namespace)
	note("max_memory", old.Guard.MaxMemory != next.Guard.MaxMemory)
	return settings
}

// Shutdown stops accepting, lets requests finish until ctx ends, cuts the
// rest, and closes the store. Cutting requests is logged, and is no error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer time.AfterFunc(s.timeouts.streams, s.endStreams).Stop()
	var drain errgroup.Group
	for _, e := range s.endpoints() {
		drain.Go(func() error { return e.server.Shutdown(ctx) })
	}
	if drain.Wait() != nil && ctx.Err() != nil {
		s.log.Warn("cut the requests that were still running")
	}
	return s.close()
}

func (s *Server) endpoints() (open []*endpoint) {
	for _, e := range []*endpoint{s.visitors, s.admin} {
		if e != nil {
			open = append(open, e)
		}
	}
	return open
}

// close releases whatever start got as far as opening.
func (s *Server) close() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.life.Err() != nil {
		return nil
	}
	s.endLife()
	var errs []error
	for _, e := range s.endpoints() {
		if e.server != nil {
			errs = append(errs, e.server.Close())
		}
		if err := e.listener.Close(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	if last := s.site.Load(); last != nil {
		last.retire(&site{})
		if last.app != nil {
			last.app.transport.CloseIdleConnections()
		}
	}
	if s.guard != nil {
		errs = append(errs, s.guard.Close())
	}
	if s.store != nil {
		errs = append(errs, s.store.Close())
	}
	return errors.Join(errs...)
}
