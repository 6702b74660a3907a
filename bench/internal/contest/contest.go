// Package contest measures contenders side by side. Their runs are interleaved,
// so that a machine whose speed drifts treats them alike.
package contest

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var (
	rounds = flag.Int("rounds", 5, "how many runs each contender gets; the median counts")
	only   = flag.String("only", "", "run only the contests whose title contains this text")
)

// Contender is one side of a contest.
type Contender struct {
	Name string
	// Run does the work once, and returns its rate per second.
	Run func() float64
	// Aside keeps the contender out of the choice of the best peer.
	Aside bool
}

// Wanted reports whether the contest of that title is to be run, so that a
// costly set-up can be skipped.
func Wanted(title string) bool { return strings.Contains(title, *only) }

// Hold runs a contest and prints each rate, with the ratio of ours to it.
func Hold(title string, ours Contender, peers ...Contender) {
	if !Wanted(title) {
		return
	}
	all := append([]Contender{ours}, peers...)
	rates := make([][]float64, len(all))
	for round := range *rounds {
		for turn := range all {
			i := (round + turn) % len(all)
			runtime.GC()
			rates[i] = append(rates[i], all[i].Run())
		}
	}
	best := 0
	for i, c := range all {
		slices.Sort(rates[i])
		if i > 0 && !c.Aside && (best == 0 || median(rates[i]) > median(rates[best])) {
			best = i
		}
	}
	fmt.Printf("\n%s\n", title)
	for i, c := range all {
		rate := median(rates[i])
		fmt.Printf("  %-42s %12.0f/s  ±%2.0f%%", c.Name, rate, 50*(slices.Max(rates[i])-rates[i][0])/rate)
		if i > 0 {
			fmt.Printf("  %7.2f×", median(rates[0])/rate)
		}
		if i > 0 && i == best {
			fmt.Print("  best peer")
		}
		fmt.Println()
	}
}

func median(sorted []float64) float64 { return sorted[len(sorted)/2] }

// Rate has so many callers repeat some work for about d, and returns how often
// they did it per second in all. Each caller gets its work from prepare.
func Rate(callers int, d time.Duration, prepare func(caller int) (work func())) float64 {
	var stop atomic.Bool
	var total atomic.Int64
	var running sync.WaitGroup
	works := make([]func(), callers)
	for caller := range works {
		works[caller] = prepare(caller)
	}
	started := time.Now()
	time.AfterFunc(d, func() { stop.Store(true) })
	for _, work := range works {
		running.Go(func() {
			var done int64
			for ; !stop.Load(); done++ {
				work()
			}
			total.Add(done)
		})
	}
	running.Wait()
	return float64(total.Load()) / time.Since(started).Seconds()
}

// Must returns value, and ends the benchmark on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
