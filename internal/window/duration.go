package window

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// units lists the spellings of each unit, the usual one first.
var units = []struct {
	size  time.Duration
	names []string
}{
	{7 * day, []string{"w", "wk", "week", "weeks"}},
	{day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms", "millisecond", "milliseconds"}},
}

var durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)?\s*([a-z]+)\s*`)

// ParseDuration reads a length of time as people write it: "10m", "10 minutes",
// "1h30m", "1.5 days", "day" or "0", in any letter case.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	total := 0.0
	for first := true; first || rest != ""; first = false {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || unitSize(term[2]) == 0 || term[1] == "" && !first {
			return 0, fmt.Errorf("%q is not a length of time; write a number and a unit, such as 30s, 10m, 2h or 1d", text)
		}
		number := 1.0
		if term[1] != "" {
			number, _ = strconv.ParseFloat(term[1], 64) // too large gives +Inf, refused below
		}
		total += number * float64(unitSize(term[2]))
		rest = rest[len(term[0]):]
	}
	if total > float64(100*365*day) {
		return 0, fmt.Errorf("%q is more than a hundred years; write a shorter time", text)
	}
	return time.Duration(math.Round(total)), nil
}

func unitSize(name string) time.Duration {
	for _, unit := range units {
		for _, spelling := range unit.names {
			if name == spelling {
				return unit.size
			}
		}
	}
	return 0
}

// FormatDuration writes d in the largest unit, up to days, that measures it
// exactly: "90s", "10m", "1d". A fraction of a millisecond is rounded up.
func FormatDuration(d time.Duration) string {
	for _, unit := range units[1:] {
		if d != 0 && d%unit.size == 0 {
			return strconv.FormatInt(int64(d/unit.size), 10) + unit.names[0]
		}
	}
	if d <= 0 {
		return d.String()
	}
	return FormatDuration(d.Truncate(time.Millisecond) + time.Millisecond)
}
