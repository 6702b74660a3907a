package accesslog

import (
	"math"
	"strconv"
	"time"
)

// Times outside 1980 to 2200, in Unix milliseconds, are taken for damage.
const earliest, latest = 315_532_800_000, 7_258_118_400_000

var layouts = []string{
	"2/Jan/2006:15:04:05 -0700",
	time.RFC3339,
	"2006-01-02T15:04:05Z0700",
	"2006/01/02 15:04:05",
}

// A clock reads times. It remembers the last, which the next line often repeats.
type clock struct {
	text   string
	millis int64
}

// parse returns Unix milliseconds, or 0.
func (c *clock) parse(text string) int64 {
	if text != c.text {
		c.text, c.millis = text, 0
		for _, layout := range layouts {
			if t, err := time.Parse(layout, text); err == nil {
				c.millis = t.UnixMilli()
				break
			}
		}
	}
	return c.millis
}

// parseEpoch reads Unix seconds, milliseconds or nanoseconds, of which only
// one gives a believable date. It returns Unix milliseconds, or 0.
func parseEpoch(text string) int64 {
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		for _, millis := range [...]float64{n * 1e3, n, n / 1e6} {
			if millis >= earliest && millis <= latest {
				return int64(math.Round(millis))
			}
		}
	}
	return 0
}
