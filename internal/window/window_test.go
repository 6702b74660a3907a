package window

import (
	"slices"
	"testing"
	"time"
)

func TestJudge(t *testing.T) {
	limit := Limit{Count: 3, Per: 1000}
	for _, c := range []struct {
		log  []int64
		now  int64
		want Verdict
	}{
		{nil, 5, Verdict{3, 1000}},
		{[]int64{100}, 100, Verdict{2, 1000}},
		{[]int64{100, 200, 300}, 400, Verdict{0, 700}},
		{[]int64{100, 200, 300}, 1099, Verdict{0, 1}},
		{[]int64{100, 200, 300}, 1100, Verdict{1, 100}},
		{[]int64{100, 200, 300}, 1300, Verdict{3, 1000}},
		// More hits than the count, as after a limit was tightened: wait until one more fits.
		{[]int64{100, 200, 300, 400, 500}, 600, Verdict{0, 700}},
	} {
		if got := limit.Judge(c.log, c.now); got != c.want {
			t.Errorf("Judge(%v, %d) = %+v, want %+v", c.log, c.now, got, c.want)
		}
	}
}

func TestLogs(t *testing.T) {
	clamped := []int64{1, 7, 9}
	Clamp(clamped, 5)
	for name, c := range map[string]struct{ got, want []int64 }{
		"clamp":          {clamped, []int64{1, 5, 5}},
		"remove a twin":  {Remove([]int64{1, 2, 2, 3}, 2), []int64{1, 2, 3}},
		"remove nothing": {Remove([]int64{1, 3}, 2), []int64{1, 3}},
		"union":          {Union([]int64{1, 2, 2, 5}, []int64{2, 3, 5, 5}), []int64{1, 2, 2, 3, 5, 5}},
		"remembered":     {Remembered([]int64{10, 20, 30}, 120, 100), []int64{30}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if got := len(Remembered(make([]int64, 3*MaxCount), 1, 100)); got != MaxCount {
		t.Errorf("%d hits are remembered, want %d", got, MaxCount)
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "10m": 10 * time.Minute, " 10 Minutes ": 10 * time.Minute, "day": day, "1h30m": 90 * time.Minute,
		"1 hour 30 min": 90 * time.Minute, "1.5s": 1500 * time.Millisecond, ".5h": 30 * time.Minute, "250MS": 250 * time.Millisecond, "2w": 14 * day,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "-5s", "1 month", "1h m", "1h30", "1,5s", "s5", "99999999999999999999999d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v, want an error", text, got)
		}
	}
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"10m", "1 hour 30 min", "0.0001s", "31d", "0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil || d > MaxWindow {
			return
		}
		again, err := ParseDuration(FormatDuration(d))
		if err != nil || again < d || again >= d+time.Millisecond {
			t.Errorf("%q is %v, written as %q, read back as %v, %v", text, d, FormatDuration(d), again, err)
		}
	})
}
