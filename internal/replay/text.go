package replay

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/window"
)

// WriteText writes the report for a person to read.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s from %s to %s UTC\n", plural(r.Requests, "request"), r.From.Format(time.DateTime), r.To.Format(time.DateTime))
	fmt.Fprintf(&b, "%s would have been refused", share(r.Refused, r.Requests))
	if r.Exempt > 0 {
		fmt.Fprintf(&b, "; %s came from exempt addresses", number(r.Exempt))
	}
	b.WriteByte('\n')
	if r.Skipped > 0 {
		fmt.Fprintf(&b, "%s skipped; the first is %s\n", plural(r.Skipped, "line"), r.FirstSkipped)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&b, visible(note))
	}
	for i := range r.Rules {
		r.writeRule(&b, &r.Rules[i])
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (r *Report) writeRule(b *strings.Builder, rule *RuleReport) {
	row := func(label, format string, args ...any) {
		fmt.Fprintf(b, "  %-9s %s\n", label, visible(fmt.Sprintf(format, args...)))
	}
	title := fmt.Sprintf("%s: %s by %s", rule.Name, rule.Limit, strings.Join(rule.By, ", "))
	if rule.Mode == slowmode.Observe {
		title += " (observes; shown as if it refused)"
	}
	fmt.Fprintf(b, "\n%s\n", visible(title))
	switch {
	case !rule.Judged:
		row("matched", "%s; this log cannot judge the rule", number(rule.Matched))
	case rule.Unjudged > 0:
		row("matched", "%s, of which this log cannot judge %s", number(rule.Matched), number(rule.Unjudged))
	default:
		row("matched", "%s", number(rule.Matched))
	}
	if rule.Clients > 0 {
		row("refused", "%s", share(rule.Refused, rule.Matched-rule.Unjudged))
		row("clients", "%s affected of %s", share(rule.ClientsRefused, rule.Clients), number(rule.Clients))
		none := fmt.Sprintf("no limit up to %s", number(window.MaxCount))
		row("tightest", "%s leaves 99%% of clients alone", cmp.Or(rule.Tightest99, none))
		row("", "%s leaves 99.9%% alone", cmp.Or(rule.Tightest999, none))

		top, step := slices.Max(rule.Chart.Matched), window.FormatDuration(time.Duration(r.ChartStep)*time.Second)
		row("chart", "matched |%s|", sparkline(rule.Chart.Matched, top))
		row("", "refused |%s|", sparkline(rule.Chart.Refused, top))
		row("", "from %s, %s a column; a full one is %s", r.ChartStart.Format(time.DateTime), step, number(top))
	}
	width := 0
	for _, o := range rule.Offenders {
		width = max(width, utf8.RuneCountInString(shorten(o.Client, maxClientWidth)))
	}
	label := "worst"
	for _, o := range rule.Offenders {
		row(label, "%-*s  %s of %s refused; %s in its busiest window",
			width, shorten(o.Client, maxClientWidth), number(o.Refused), number(o.Matched), number(o.Peak))
		label = ""
	}
	for _, note := range rule.Notes {
		row("note", "%s", note)
	}
}

const maxClientWidth = 80

var bars = []rune(" ▁▂▃▄▅▆▇█")

// sparkline draws values up to top. Only zero is blank.
func sparkline(values []int, top int) string {
	line := make([]rune, len(values))
	for i, v := range values {
		line[i] = bars[(v*(len(bars)-1)+top-1)/top]
	}
	return string(line)
}

func number(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, "") }

func share(part, whole int) string {
	switch percent := 100 * float64(part) / float64(whole); {
	case part == 0:
		return "0"
	case percent < 0.1:
		return number(part) + " (under 0.1%)"
	default:
		return fmt.Sprintf("%s (%.1f%%)", number(part), percent)
	}
}

func shorten(text string, chars int) string {
	for i := range text {
		if chars--; chars < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// visible escapes whatever a terminal would act on rather than show.
func visible(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError || !strconv.IsGraphic(r) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}
