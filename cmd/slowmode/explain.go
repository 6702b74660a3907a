package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/server"
)

func newExplainCommand() *cobra.Command {
	var path string
	var sample sampleRequest
	cmd := &cobra.Command{
		Use:   "explain METHOD URL",
		Short: "Show which rules match a request, and why the others do not",
		Long: `Explain runs one request through the code that serves, and prints which rules
match, by which key, and why the others do not. It charges nothing and opens no
store. The request is not sent; with "user.ask", the app is asked whose its
cookies are. -H, -d and -F work as in curl.`,
		Example: `  slowmode explain POST '/api.php?action=create_post' -d 'content=Hello'
  slowmode explain POST https://example.org/login -H 'Content-Type: application/json' -d @login.json
  slowmode explain POST /posts --from 10.0.0.2 -H 'X-Forwarded-For: 198.51.100.7'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("explain takes a method and a URL, as in: slowmode explain POST /comments")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := configfile.LoadRules(path)
			if err != nil {
				return err
			}
			r, err := sample.build(cmd.Context(), args[0], args[1], cmd.InOrStdin())
			if err != nil {
				return err
			}
			warnings := slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})
			explanation, err := server.Explain(file, r, slog.New(warnings))
			if err != nil {
				return err
			}
			return printExplanation(cmd.OutOrStdout(), explanation, file.Guard.Rules)
		},
	}
	addConfigFlag(cmd, &path)
	cmd.Flags().StringArrayVarP(&sample.headers, "header", "H", nil, "a `header`, as in 'Cookie: session=abc'")
	cmd.Flags().StringArrayVarP(&sample.data, "data", "d", nil, "the `body`, or @file, or @- for standard input")
	cmd.Flags().StringArrayVarP(&sample.form, "form", "F", nil, "a multipart `field`: name=value or name=@file")
	cmd.Flags().StringVar(&sample.from, "from", "203.0.113.1", "the `address` that the connection comes from")
	cmd.MarkFlagsMutuallyExclusive("data", "form")
	return cmd
}

// printExplanation expects one finding for each rule, in the same order.
func printExplanation(w io.Writer, e slowmode.Explanation, rules []slowmode.Rule) error {
	var out strings.Builder
	fmt.Fprintf(&out, "Client: %s", e.Client)
	if e.Exempt {
		out.WriteString(" (exempt: never limited)")
	}
	out.WriteString("\n\n")
	for i, finding := range e.Rules {
		if !finding.Matched {
			fmt.Fprintf(&out, "%s\tno match\t%s\n", finding.Rule, strings.ReplaceAll(finding.Reason, "\n", "\n\t\t"))
			continue
		}
		fmt.Fprintf(&out, "%s\tmatches\t%s, %s\n", finding.Rule, rules[i].Limit, cmp.Or(rules[i].Mode, slowmode.Enforce))
		for _, key := range finding.Keys {
			fmt.Fprintf(&out, "\t\tkey: %s\n", key)
		}
		if finding.Reason != "" {
			fmt.Fprintf(&out, "\t\t%s\n", finding.Reason)
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, out.String()); err != nil {
		return err
	}
	return table.Flush()
}
