package replay

import (
	"fmt"
	"strings"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/accesslog"
)

// Report is what the rules would have done.
type Report struct {
	// Requests counts the readable lines, and Skipped the others that are not blank.
	Requests     int      `json:"requests"`
	Skipped      int      `json:"skipped"`
	FirstSkipped *BadLine `json:"first_skipped,omitempty"`
	// Refused counts requests, each once. Rules that observe refuse none.
	Refused int `json:"refused"`
	Exempt  int `json:"exempt"`

	From       time.Time `json:"from"`
	To         time.Time `json:"to"`
	ChartStart time.Time `json:"chart_start"`
	ChartStep  int64     `json:"chart_step_seconds"`

	Rules []RuleReport `json:"rules"`
	Notes []string     `json:"notes,omitempty"`
}

// RuleReport is what one rule would have done. Its clients are its keys.
type RuleReport struct {
	Name  string        `json:"name"`
	Limit string        `json:"limit"`
	By    []string      `json:"by"`
	Mode  slowmode.Mode `json:"mode"`

	// Judged is false if the logs tell nothing of the rule. Notes say what they lack.
	Judged bool     `json:"judged"`
	Notes  []string `json:"notes,omitempty"`

	Matched int `json:"matched"`
	// Unjudged counts the matched requests whose key is not in the log.
	Unjudged int `json:"unjudged"`
	// Refused counts the requests over the limit, even if the rule only observes.
	Refused int `json:"refused"`

	Clients        int        `json:"clients"`
	ClientsRefused int        `json:"clients_refused"`
	Offenders      []Offender `json:"offenders"`
	Tightest99     string     `json:"tightest_99,omitempty"`
	Tightest999    string     `json:"tightest_99_9,omitempty"`

	Chart struct {
		Matched []int `json:"matched"`
		Refused []int `json:"refused"`
	} `json:"chart"`
}

// Offender is one of a rule's most refused clients.
type Offender struct {
	Client  string `json:"client"`
	Matched int    `json:"matched"`
	Refused int    `json:"refused"`
	// Peak is the most requests that it made in one window.
	Peak int `json:"peak"`
}

// BadLine is a line that was skipped.
type BadLine struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
	// Text is the start of the line, with control characters escaped.
	Text string `json:"text"`
}

func newBadLine(file string, line accesslog.Line) *BadLine {
	return &BadLine{File: file, Line: line.Number, Reason: line.Err.Error(), Text: strings.Clone(visible(shorten(line.Text, 200)))}
}

func (b *BadLine) String() string {
	return fmt.Sprintf("%s:%d: %s\n  %s", visible(b.File), b.Line, b.Reason, b.Text)
}

const maxColumns = 60

// startCharts picks the finest round step at which the logs fit in a chart.
func (p *Replay) startCharts() {
	const minute, hour, day = 60, 3600, 86400
	from, to := p.first/1000, p.last/1000
	columns := func(step int64) int64 { return to/step - from/step + 1 }
	var step int64
	for _, step = range []int64{1, 5, 15, minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day} {
		if columns(step) <= maxColumns {
			break
		}
	}
	for columns(step) > maxColumns {
		step *= 2
	}
	p.report.From, p.report.To = time.UnixMilli(p.first).UTC(), time.UnixMilli(p.last).UTC()
	p.report.ChartStart, p.report.ChartStep = time.Unix(from/step*step, 0).UTC(), step
	for _, r := range p.rules {
		r.Chart.Matched, r.Chart.Refused = make([]int, columns(step)), make([]int, columns(step))
	}
}
