package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/replay"
)

func newReplayCommand() *cobra.Command {
	var path string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "replay LOG...",
		Short: "Show what the rules would have done to an access log",
		Long: `Replay runs logged requests through the rules, on the log's own clock, and shows
for each rule what it would have refused and which limit would have sufficed.

It reads the common and combined logs of nginx and Apache, and Caddy's JSON,
plain or gzipped, in any order; "-" is standard input. It opens no port and no store.`,
		Example: `  slowmode replay /var/log/nginx/access.log*
  zstdcat access.log.zst | slowmode replay --config stricter.yaml --json -`,
		RunE: func(cmd *cobra.Command, logs []string) error {
			if len(logs) == 0 {
				if term.IsTerminal(int(os.Stdin.Fd())) {
					return errors.New("replay needs a log, such as /var/log/nginx/access.log")
				}
				logs = []string{"-"}
			}
			report, err := replayLogs(path, logs)
			if err != nil {
				return err
			}
			if !asJSON {
				return report.WriteText(cmd.OutOrStdout())
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetEscapeHTML(false)
			return encoder.Encode(report)
		},
	}
	addConfigFlag(cmd, &path)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func replayLogs(configPath string, logs []string) (*replay.Report, error) {
	file, err := configfile.LoadRules(configPath)
	if err != nil {
		return nil, err
	}
	if err := checkLogs(logs); err != nil {
		return nil, err
	}
	p, err := replay.New(file.Guard)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if term.IsTerminal(int(os.Stderr.Fd())) {
		p.Progress = showProgress
		defer showStatus("")
	}
	for _, name := range logs {
		if err := readLog(p, name); err != nil {
			return nil, err
		}
	}
	return p.Report()
}

// checkLogs finds a wrong name before minutes are spent on the others. A log
// that two patterns both named would count every request twice.
func checkLogs(logs []string) error {
	var seen []os.FileInfo
	for _, name := range logs {
		if name == "-" {
			continue
		}
		info, err := os.Stat(name)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s is a folder; name the logs in it, such as access.log*", name)
		case slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
			return fmt.Errorf("%s is named twice; name each log once", name)
		}
		seen = append(seen, info)
	}
	return nil
}

func readLog(p *replay.Replay, name string) error {
	if name == "-" {
		return p.Read("standard input", os.Stdin)
	}
	log, err := os.Open(name)
	if err != nil {
		return err
	}
	defer log.Close()
	return p.Read(name, log)
}

func showProgress(step string, done, total int) {
	if total == 0 {
		showStatus(fmt.Sprintf("%s: %s lines", step, humanize.Comma(int64(done))))
	} else {
		showStatus(fmt.Sprintf("%s: %d%%", step, 100*done/total))
	}
}

// showStatus overwrites the terminal's present line.
func showStatus(text string) { fmt.Fprintf(os.Stderr, "%-40s\r", text) }
