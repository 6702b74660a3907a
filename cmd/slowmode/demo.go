package main

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var o demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try slowmode on a message board and a to-do app",
		Long: `Demo starts two small apps that limit nothing themselves, behind the real guard
with the recipes "board" and "todo". It prints their addresses and a link into
the panel. All data is in a temporary folder, which is removed at the end.

Environment:
  SLOWMODE_ADMIN_TOKEN   opens the panel (default: made up for this run)`,
		Example: `  slowmode demo
  slowmode demo --listen 127.0.0.1:9090 --admin 127.0.0.1:9091`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			ownToken := strings.TrimSpace(os.Getenv("SLOWMODE_ADMIN_TOKEN"))
			o.AdminToken = ownToken
			o.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
			return demo.Run(ctx, o, func(at demo.Addresses) { printDemo(cmd.OutOrStdout(), at, ownToken != "") })
		},
	}
	cmd.Flags().StringVar(&o.Listen, "listen", "", "the `address` of the apps (default 127.0.0.1:8080)")
	cmd.Flags().StringVar(&o.Admin, "admin", "", "the `address` of the panel, or off (default 127.0.0.1:8081)")
	return cmd
}

// printDemo shows the token only if it was made up for this run.
func printDemo(out io.Writer, at demo.Addresses, secretToken bool) {
	panel := link(at.Admin, "/#token="+url.QueryEscape(at.AdminToken))
	if secretToken {
		panel = link(at.Admin, "/ (sign in with $SLOWMODE_ADMIN_TOKEN)")
	}
	fmt.Fprintf(out, `The slowmode demo is running.

  Start here  %s
  Board       %s
  To-do       %s
  Panel       %s

Ctrl-C stops it and deletes its data.
`, link(at.Site, "/"), link(at.Site, "/board"), link(at.Site, "/todo"), panel)
}

// link returns what to open to reach path on a listener.
func link(address, path string) string {
	if address == configfile.Off {
		return address
	}
	if strings.HasPrefix(address, "unix:") {
		return address + " at " + path
	}
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("localhost", port)
	}
	return "http://" + address + path
}
