//go:build linux

package servers

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The server under test has one core to itself. The load and the app share another.
const (
	serverCore = iota
	loadCore
)

// onCore confines the processes that start starts to the nth core that we may
// use, as taskset would: they inherit the affinity of the calling thread.
func onCore(b *testing.B, nth int, start func()) {
	b.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, one unix.CPUSet
	check(b, unix.SchedGetaffinity(0, &all))
	if all.Count() <= nth {
		b.Fatal("this benchmark needs two cores")
	}
	for core, seen := 0, 0; one.Count() == 0; core++ {
		if all.IsSet(core) {
			if seen == nth {
				one.Set(core)
			}
			seen++
		}
	}
	check(b, unix.SchedSetaffinity(0, &one))
	defer func() { check(b, unix.SchedSetaffinity(0, &all)) }()
	start()
}

// cpuTime returns the CPU time that a process has used, in all its threads.
func cpuTime(b *testing.B, pid int) time.Duration {
	b.Helper()
	clock := int32(^pid<<3 | 2) // what clock_getcpuclockid(3) returns
	var used unix.Timespec
	check(b, unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano())
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
