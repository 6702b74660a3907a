// Package demo runs a message board and a to-do app behind the real guard.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/demo/apps"
	"github.com/slowmode/slowmode/internal/server"
	"github.com/slowmode/slowmode/recipes"
)

// stopTime is how long running requests to the panel may delay the end.
const stopTime = time.Second

// Options say where the demo listens. Empty addresses are those of "slowmode run".
type Options struct {
	Listen, Admin string
	// AdminToken is made up if it is empty.
	AdminToken string
	Logger     *slog.Logger
}

// Addresses say where a running demo is.
type Addresses struct {
	// Site and Admin are "host:port" or "unix:/path". Admin may be "off".
	Site, Admin string
	AdminToken  string
}

// Run serves until ctx ends, and then removes all its data. It calls ready once it is listening.
func Run(ctx context.Context, o Options, ready func(Addresses)) (err error) {
	dir, err := os.MkdirTemp("", "slowmode-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	site, err := apps.Open(ctx, filepath.Join(dir, "apps.db"))
	if err != nil {
		return err
	}
	defer site.Close()

	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer upstream.Close()

	file, err := loadRecipes(dir, configfile.Flags{Listen: o.Listen, Admin: o.Admin, Upstream: "http://" + upstream.Addr().String()})
	if err != nil {
		return err
	}
	visitors, err := listen(file.Listen)
	if err != nil {
		return err
	}
	defer visitors.Close()
	file.Listen, file.Guard.TrustedProxies = configfile.Off, []string{door}

	token := cmp.Or(o.AdminToken, rand.Text())
	front, err := server.Start(ctx, file, server.Options{Logger: o.Logger, AdminToken: token})
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("/", site)
	mux.Handle("POST /demo/flood", http.NewCrossOriginProtection().Handler(&flood{apps: site, guarded: front.Guard().Wrap(site)}))
	failed := make(chan error, 2)
	for listener, handler := range map[net.Listener]http.Handler{
		visitors: throughDoor(front.Guard().Wrap(mux)),
		upstream: site, // where the guard asks who a user is
	} {
		s := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
		defer s.Close()
		go func() { failed <- s.Serve(listener) }()
	}

	ready(Addresses{Site: addressOf(visitors), Admin: front.AdminAddr(), AdminToken: token})
	select {
	case <-ctx.Done():
	case err = <-failed:
	case err = <-front.Failed():
	}
	stop, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	return errors.Join(err, front.Shutdown(stop))
}

// loadRecipes returns the to-do recipe with the board's rules put first, so that one
// panel shows them all. It loads them from dir, which puts the guard's store there too.
func loadRecipes(dir string, flags configfile.Flags) (*configfile.File, error) {
	board, err := loadRecipe(dir, "board", flags)
	if err != nil {
		return nil, err
	}
	both, err := loadRecipe(dir, "todo", flags)
	if err != nil {
		return nil, err
	}
	both.Guard.Rules = append(board.Guard.Rules, both.Guard.Rules...)
	return both, nil
}

func loadRecipe(dir, name string, flags configfile.Flags) (*configfile.File, error) {
	recipe, err := recipes.Read(name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, name+".yaml")
	if err := os.WriteFile(path, recipe, 0o600); err != nil {
		return nil, err
	}
	return flags.Load(path)
}
