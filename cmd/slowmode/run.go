package main

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/server"
)

// drainTime ends before the 30 s after which Kubernetes kills a process.
const drainTime = 25 * time.Second

func newRunCommand() *cobra.Command {
	var path string
	var flags configfile.Flags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Guard an app",
		Long: `Run guards an app by the rules in a file. Flags beat the file. With --upstream
and no file there is one rule, "writes": 30 POST, PUT, PATCH or DELETE requests
a minute per address.

Signals:
  SIGHUP            reload the file; one with mistakes keeps the old rules
  SIGTERM, Ctrl-C   let running requests finish, then stop

Environment:
  SLOWMODE_ADMIN_TOKEN        opens the panel and the admin API
  SLOWMODE_ADMIN_TOKEN_FILE   where a generated token is kept if that is not set
                              (default: slowmode.token beside the file)
  SLOWMODE_API_TOKEN          opens only /v1/check and /v1/refund`,
		Example: `  slowmode run
  slowmode run --upstream http://127.0.0.1:3000
  slowmode run --config /etc/slowmode/slowmode.yaml --listen :8080`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			load := func() (*configfile.File, error) { return flags.Load(path) }
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !cmd.Flags().Changed("config") {
				if flags.Upstream == "" {
					return errors.New(`there is no slowmode.yaml here; write one with "slowmode init", or name the app with --upstream URL`)
				}
				load = flags.WithoutFile
			}
			return run(cmd.Context(), load, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	addConfigFlag(cmd, &path)
	cmd.Flags().StringVar(&flags.Upstream, "upstream", "", "the app's `URL`: http://…, https://… or unix:/path")
	cmd.Flags().StringVar(&flags.Listen, "listen", "", "the `address` for visitors: host:port, unix:/path or off (default 127.0.0.1:8080)")
	cmd.Flags().StringVar(&flags.Admin, "admin", "", "the `address` of the panel, API and metrics, or off (default 127.0.0.1:8081)")
	cmd.Flags().StringVar(&flags.Store, "store", "", "the `URL` of the store: memory, sqlite:…, redis://…, postgres://… or mysql://… (default sqlite:slowmode.db)")
	return cmd
}

func run(ctx context.Context, load func() (*configfile.File, error), log *slog.Logger) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	ctx, stopSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()

	file, err := load()
	if err != nil {
		return err
	}
	go paceCollector(ctx, file.Guard.MaxMemory)
	srv, err := server.Start(ctx, file, server.Options{
		Logger:     log,
		AdminToken: strings.TrimSpace(os.Getenv("SLOWMODE_ADMIN_TOKEN")),
		TokenFile:  os.Getenv("SLOWMODE_ADMIN_TOKEN_FILE"),
		APIToken:   strings.TrimSpace(os.Getenv("SLOWMODE_API_TOKEN")),
	})
	if err != nil {
		return err
	}
	log.Info("ready", "listen", srv.Addr(), "admin", srv.AdminAddr(), "rules", len(file.Guard.Rules))

	for err == nil && ctx.Err() == nil {
		select {
		case <-hangups:
			reload(srv, load, log)
		case err = <-srv.Failed():
		case <-ctx.Done():
		}
	}
	stopSignals() // a second signal ends the process at once
	log.Info("draining")
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	defer log.Info("stopped")
	return errors.Join(err, srv.Shutdown(drain))
}

func reload(srv *server.Server, load func() (*configfile.File, error), log *slog.Logger) {
	file, err := load()
	if err == nil {
		err = srv.Reload(file)
	}
	if err == nil {
		log.Info("reloaded", "rules", len(file.Guard.Rules))
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		log.Error("reload failed; the old rules stay", "error", line)
	}
}
