package slowmode

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/slowmode/slowmode/internal/window"
)

// Limit allows at most Count hits in any stretch of time of length Per: up to
// 10,000 hits and 31 days, to the millisecond. The zero Limit is off. One that
// sets only one of the two is a mistake.
type Limit struct {
	Count int
	Per   time.Duration
}

// Every returns a cooldown: one hit per d. Every(0) is off.
func Every(d time.Duration) Limit {
	if d == 0 {
		return Limit{}
	}
	return Limit{Count: 1, Per: d}
}

var limitSyntax = regexp.MustCompile(`^(\d+|\d{1,3}(?:[,_]\d{3})+)\s*(?:r|req|requests?|hits?|times?)?\s*(?:/|per|every)\s*(.+)$`)

// ParseLimit reads "5 per 10m", "5 per 10 minutes", "5/min" or "off", in any
// letter case. A window of 0 is off too.
func ParseLimit(text string) (Limit, error) {
	plain := strings.ToLower(strings.TrimSpace(norm.NFKC.String(text)))
	if plain == "off" {
		return Limit{}, nil
	}
	parts := limitSyntax.FindStringSubmatch(plain)
	if parts == nil {
		return Limit{}, fmt.Errorf(`%q is not a limit; write a count and a window, such as "5 per 10m" or "1 per 5s", or "off"`, text)
	}
	count, _ := strconv.Atoi(strings.NewReplacer(",", "", "_", "").Replace(parts[1])) // too large gives the largest int
	per, err := window.ParseDuration(parts[2])
	if err != nil {
		return Limit{}, fmt.Errorf("in the limit %q, %w", text, err)
	}
	if per == 0 && count > 0 {
		return Limit{}, nil
	}
	l := Limit{Count: count, Per: per}
	if problem := l.problem(); problem != "" {
		return Limit{}, fmt.Errorf("the limit %q %s", text, problem)
	}
	return l, nil
}

// problem says what is wrong with a limit that is meant to be on, and the remedy.
func (l Limit) problem() string {
	switch {
	case l.Count < 1:
		return `would admit nobody; use a count of at least 1, or "off" for no limit`
	case l.Count > window.MaxCount:
		return "counts more than 10000 hits; use a smaller count over a shorter window"
	case l.Per <= 0:
		return "has no window; set Per to a positive time, or use the zero Limit for no limit"
	case l.Per < time.Millisecond:
		return "has a window of " + l.Per.String() + ", which is under a millisecond; use a longer one (in Go, multiply by a unit such as time.Second)"
	case l.Per > window.MaxWindow:
		return "has a window of more than 31 days; use a shorter one"
	}
	return ""
}

// Off reports whether l is the zero Limit, which limits nothing.
func (l Limit) Off() bool { return l == Limit{} }

// String returns l as ParseLimit reads it.
func (l Limit) String() string {
	if l.Off() {
		return "off"
	}
	return strconv.Itoa(l.Count) + " per " + window.FormatDuration(l.Per)
}

// MarshalText implements [encoding.TextMarshaler].
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Limit) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLimit(string(text))
	return err
}
