// Package endurance tries to wear the slowmode binary down, over loopback, and
// prints what it saw. It runs only when asked:
//
//	go test ./endurance -endure -v -timeout 0
package endurance

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
)

var (
	endure = flag.Bool("endure", false, "run the endurance tests, which take about a quarter of an hour")
	scale  = flag.Float64("scale", 1, "multiply durations and rounds by this; checks that need the full length say so")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *endure {
		m.Run()
	}
}

func scaled[T int | time.Duration](full T) T { return max(1, T(float64(full)**scale)) }

const mebibyte = 1 << 20

// peakMemory returns the most that the guard has had resident, in MiB. It needs Linux.
func peakMemory(t *testing.T, g *rig.Guard) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.PID()))
	if err != nil {
		t.Fatal(err)
	}
	return rig.Number(t, string(status), "VmHWM:") / 1024
}

// repeat has so many callers do some work over and over, until stop is called
// or the test ends. stop waits for them.
func repeat(t *testing.T, callers int, work func(caller int)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for !stopped.Load() {
				work(caller)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// faults collects what goes wrong under load, where one cause may show a million times.
type faults struct {
	mu    sync.Mutex
	count int
	first []error
}

func (f *faults) note(err error) {
	if err == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count++; len(f.first) < 5 {
		f.first = append(f.first, err)
	}
}

func (f *faults) report(t *testing.T, what string) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count > 0 {
		t.Errorf("%s: %d, the first of them %q", what, f.count, f.first)
	} else {
		t.Logf("%s: 0", what)
	}
}
