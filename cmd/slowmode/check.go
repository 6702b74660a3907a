package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/slowmode/slowmode/internal/configfile"
)

func newCheckCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find the mistakes in a file",
		Long: `Check lists every mistake in a file, with its line and remedy, and exits with
status 1 if there is one. It opens no port and no store.`,
		Example: `  slowmode check
  slowmode check --config /etc/slowmode/slowmode.yaml && systemctl reload slowmode`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := configfile.Load(path)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: ok, %s\n", path, english.Plural(len(file.Guard.Rules), "rule", ""))
			return err
		},
	}
	addConfigFlag(cmd, &path)
	return cmd
}
