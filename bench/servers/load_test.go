//go:build linux

package servers

import (
	"bytes"
	_ "embed"
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/contest"
	"github.com/slowmode/slowmode/bench/internal/rig"
	"github.com/slowmode/slowmode/internal/testenv"
)

var byCPU = flag.Bool("by-cpu", false, "count per second of the server's CPU time, which other work on the machine disturbs less")

//go:embed wrk.lua
var script string

const (
	admitted = http.StatusOK
	refused  = http.StatusTooManyRequests

	usualConnections = 64
)

// client opens a connection for each request, so that none is stale.
var client = testenv.ClientFrom("127.0.0.1")

// load is a round of requests that wrk sends to one server, again and again.
type load struct {
	name        string
	server      server
	requests    []rig.Request
	want        int // the status of every answer
	connections int
	aside       bool

	b          *testing.B
	dir        string
	sent       int
	cpu, spent time.Duration
}

// newLoad prepares a load. If it is to be refused, it first uses up the limit
// of 1 that its requests count against.
func newLoad(b *testing.B, s server, want int, requests ...rig.Request) *load {
	l := &load{name: s.name, server: s, requests: requests, want: want, connections: usualConnections, b: b, dir: b.TempDir()}
	var wire bytes.Buffer
	for _, r := range requests {
		check(b, r.To(s.url).Write(&wire))
		wire.WriteByte(0)
	}
	testenv.WriteFile(b, filepath.Join(l.dir, "requests"), wire.String())
	testenv.WriteFile(b, filepath.Join(l.dir, "wrk.lua"), script)
	if want == refused {
		rig.Each(b, len(requests), func(i int) error {
			_, err := rig.Status(client, requests[i].To(s.url))
			return err
		})
	}
	return l
}

// as names a load that is shown for scale, and is no peer.
func (l *load) as(format string, args ...any) *load {
	l.name, l.aside = fmt.Sprintf(format, args...), true
	return l
}

func (l *load) over(connections int) *load {
	l.connections = connections
	return l
}

// outcome is what one run did.
type outcome struct {
	answers   int
	took, cpu time.Duration
}

// run sends the load for so many seconds, and meanwhile calls during, if it is
// given, over and over.
//
// wrk only tells statuses under 400 from the rest, unless it is slowed to where
// it cannot keep nginx busy. So it checks that much of every answer, and samples
// taken during the run check the exact status.
func (l *load) run(seconds int, during func()) outcome {
	b := l.b
	cmd := exec.Command(testenv.Need(b, "wrk"), "--threads", "1", "--connections", strconv.Itoa(l.connections),
		"--duration", strconv.Itoa(seconds), "--timeout", "30", "--script", "wrk.lua", l.server.url, "--", "requests", strconv.Itoa(l.sent))
	cmd.Dir = l.dir
	before := cpuTime(b, l.server.pid)
	var wrk *testenv.Process
	onCore(b, loadCore, func() { wrk = testenv.Start(b, cmd) })
	for time.Sleep(100 * time.Millisecond); !wrk.Exited(); time.Sleep(100 * time.Millisecond) {
		check(b, rig.Expect(client, l.requests[0].To(l.server.url), l.want))
		if during != nil {
			during()
		}
	}
	check(b, wrk.Wait())
	cpu, report := cpuTime(b, l.server.pid)-before, wrk.Output()

	number := func(label string) int { return int(rig.Number(b, report, label+": ")) }
	o := outcome{number("answers"), time.Duration(number("microseconds")) * time.Microsecond, cpu}
	wrong := number("refused")
	if l.want == refused {
		wrong = o.answers - wrong
	}
	if o.answers == 0 || wrong > 0 || number("broken") > 0 {
		b.Fatalf("%s did not answer every request with %d:\n%s", l.name, l.want, report)
	}
	l.sent, l.cpu, l.spent = l.sent+o.answers, l.cpu+o.cpu, l.spent+o.took
	return o
}

// hold runs a contest, and then says how busy each server kept its core: one
// well under 100% was waiting, for its disk or for the load.
func hold(title string, seconds int, loads ...*load) {
	var all []contest.Contender
	for _, l := range loads {
		all = append(all, contest.Contender{Name: l.name, Aside: l.aside, Run: func() float64 {
			o := l.run(seconds, nil)
			if *byCPU {
				o.took = o.cpu
			}
			return float64(o.answers) / o.took.Seconds()
		}})
	}
	contest.Hold(title, all[0], all[1:]...)
	var busy []string
	for _, l := range loads {
		busy = append(busy, fmt.Sprintf("%.0f%%", 100*l.cpu.Seconds()/l.spent.Seconds()))
	}
	fmt.Printf("  core in use, in that order: %s\n", strings.Join(busy, ", "))
}

// wanted returns the full title of a section, or ends one that was not asked for.
func wanted(b *testing.B, title string) string {
	if title = "servers: " + title; !contest.Wanted(title) {
		b.SkipNow()
	}
	return title
}

// many returns so many requests.
func many(count int, nth func(n int) rig.Request) []rig.Request {
	requests := make([]rig.Request, count)
	for n := range requests {
		requests[n] = nth(n)
	}
	return requests
}
