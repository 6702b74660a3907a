// Slowmode stops write floods before they reach a web app, and tells honest
// visitors how long to wait. Run "slowmode --help" for its commands.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slowmode/slowmode/internal/configfile"
)

func main() {
	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	if _, listed := errors.AsType[*configfile.Error](err); listed {
		fmt.Fprintln(os.Stderr, err) // each line starts with its file, as editors expect
	} else {
		fmt.Fprintln(os.Stderr, "slowmode:", err)
	}
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "slowmode",
		Short: "Stop write floods before they reach a web app",
		Long: `slowmode stands in front of a web app and admits at most N requests per window
for each address, user or text. Those it refuses are told how long to wait.`,
		Example: `  slowmode run --upstream http://127.0.0.1:3000   # 30 writes a minute per address
  slowmode init && slowmode run                   # rules of your own, in slowmode.yaml`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("slowmode {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(
		newRunCommand(),
		newDemoCommand(),
		newInitCommand(),
		newCheckCommand(),
		newExplainCommand(),
		newReplayCommand(),
		newVersionCommand(),
	)
	return root
}

// addConfigFlag gives cmd the --config flag.
func addConfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "config", "c", configfile.DefaultName, "the configuration `file`")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))
}

// noArgs catches a file that was named without --config.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, such as --config FILE; see \"%s --help\"", cmd.Name(), cmd.CommandPath())
	}
	return nil
}
