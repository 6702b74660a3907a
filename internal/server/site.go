package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"reflect"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/identity"
	"github.com/slowmode/slowmode/internal/key"
)

// site is all that one version of the file decides. A reload replaces it
// whole; connections to the app and cached identities carry over while the
// settings behind them stay the same.
type site struct {
	file        *configfile.File
	config      slowmode.Config
	peers       *peers
	certificate *tls.Certificate
	app         *upstream // nil without one
	proxy       *proxy
	users       *users // nil without jwt or ask
	handler     http.Handler
}

// users is a source of verified identities.
type users struct {
	lookup identity.UserFunc
	stop   context.CancelFunc
}

func (s *Server) newSite(file *configfile.File) (*site, error) {
	next := &site{file: file, config: file.Guard, peers: newPeers(file.Guard)}
	next.config.Store, next.config.Logger = s.store, s.log
	old := cmp.Or(s.site.Load(), &site{file: &configfile.File{}})

	if file.TLS.Cert != "" {
		pair, err := tls.LoadX509KeyPair(file.TLS.Cert, file.TLS.Key)
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		next.certificate = &pair
	}
	sameApp := file.Upstream == old.file.Upstream
	if file.Upstream != "" {
		if next.app = old.app; !sameApp {
			next.app = newUpstream(file.Upstream, s.timeouts)
		}
		next.proxy = newProxy(s, next.app, next.peers)
	}
	if next.users = old.users; !sameApp || !sameUsers(file, old.file) {
		var err error
		if next.users, err = s.newUsers(file); err != nil {
			return nil, err
		}
	}
	if next.users != nil {
		next.config.User = next.users.lookup
	}
	return next, nil
}

func sameUsers(a, b *configfile.File) bool {
	return reflect.DeepEqual(a.JWT, b.JWT) && reflect.DeepEqual(a.Ask, b.Ask) && a.Guard.ClientIPHeader == b.Guard.ClientIPHeader
}

func (s *Server) newUsers(file *configfile.File) (*users, error) {
	switch {
	case file.JWT != nil:
		jwt := *file.JWT
		jwt.Logger = s.log
		ctx, stop := context.WithCancel(s.life)
		lookup, err := identity.NewJWT(ctx, jwt)
		if err != nil {
			stop()
			return nil, fmt.Errorf("user.jwt: %w", err)
		}
		return &users{lookup, stop}, nil
	case file.Ask != nil && file.Upstream != "":
		// These outlive the site that made them, so they go by the one in force.
		app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if p := s.site.Load().proxy; p != nil {
				p.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		client := func(r *http.Request) netip.Prefix {
			current := s.site.Load()
			return key.Group(current.peers.Resolve(r).Addr, current.config.IPv6Prefix)
		}
		ask := *file.Ask
		ask.Logger, ask.ClientIPHeader = s.log, file.Guard.ClientIPHeader
		lookup, err := identity.NewAsk(ask, app, client)
		if err != nil {
			return nil, fmt.Errorf("user.ask: %w", err)
		}
		return &users{lookup, func() {}}, nil
	}
	return nil, nil
}

// attach makes the handler that visitors reach.
func (t *site) attach(guard *slowmode.Guard) {
	switch {
	case t.file.ForwardAuth != "":
		t.handler = newForwardAuth(t.file.ForwardAuth, guard, t.peers)
	case t.proxy != nil:
		t.handler = guard.Wrap(t.proxy)
	}
}

// retire releases what t does not share with the site that stays. Connections
// to an old app are left to expire: closing them can lose an answer just read.
func (t *site) retire(kept *site) {
	if t.users != nil && t.users != kept.users {
		t.users.stop()
	}
}

// Explain tells what a server running file would make of r. It opens no
// listener and no store; with user.ask it does ask the app who r's user is.
// Why a user could not be verified goes to log.
func Explain(file *configfile.File, r *http.Request, log *slog.Logger) (slowmode.Explanation, error) {
	offline := *file
	offline.Listen, offline.Admin, offline.Store = configfile.Off, configfile.Off, "memory"
	offline.TLS.Cert = ""
	s, err := Start(r.Context(), &offline, Options{Logger: log})
	if err != nil {
		return slowmode.Explanation{}, err
	}
	defer func() { _ = s.close() }() // it holds nothing that could be lost
	return s.guard.Control().Explain(r)
}
