package endurance

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
)

// Every hit is forgotten after a minute, so that ten are enough to level off.
const raidRules = `
trusted_proxies: [127.0.0.1]
user: {ask: {path: /me, field: user.id, cookies: [session]}}
ban: {after: 20 per 10s, for: 30s}
rules:
  - {name: post, match: POST /posts, limit: 1 per 2s}
  - {name: copy-paste, match: POST /posts, by: "text:content", limit: 1 per 10s}
  - {name: task, match: POST /tasks, by: user, limit: 5 per 10s}
  - {name: register, match: POST /register, limit: 3 per 10s}
`

// Visitors are numbered in ranges that do not meet.
const (
	honestVisitors = 100
	hammerers      = 1 << 16
	posters        = 2 << 16
	registrants    = 3 << 16
	guessers       = 4 << 16
	strangers      = 1 << 20
)

// flood is one kind of abuse.
type flood struct {
	name    string
	callers int
	next    func() rig.Request

	admitted, refused, busy atomic.Int64
}

// rotating picks from a pool of so many numbers, which are all replaced within 30 seconds.
func rotating(pool int) int {
	return int(time.Since(epoch).Seconds()*float64(pool)/30) + rand.N(pool)
}

func newFloods() []*flood {
	var serial atomic.Int64
	stranger := func() int { return strangers + int(serial.Add(1))%(15<<20) }
	unique := func() string { return fmt.Sprint("Buy cheap watches, offer number ", serial.Add(1)) }
	respelled := func() string {
		text := fmt.Sprint("visit my site for a free prize, number ", rotating(200))
		return [...]string{text, strings.ToUpper(text), strings.ReplaceAll(text, " ", "  ")}[rand.N(3)]
	}
	return []*flood{
		{name: "a few addresses, until banned", callers: 64, next: func() rig.Request {
			return write("/posts", hammerers+rotating(8), "", unique())
		}},
		{name: "rotating addresses, new texts", callers: 8, next: func() rig.Request {
			return write("/posts", posters+rotating(1500), "", unique())
		}},
		{name: "rotating addresses sign up", callers: 8, next: func() rig.Request {
			return write("/register", registrants+rotating(1500), "", "")
		}},
		{name: "new addresses, respelled texts", callers: 8, next: func() rig.Request {
			return write("/posts", stranger(), "", respelled())
		}},
		{name: "new addresses, rotating users", callers: 8, next: func() rig.Request {
			return write("/tasks", stranger(), fmt.Sprint("user-bot-", rotating(100)), "")
		}},
		{name: "rotating addresses, invented cookies", callers: 4, next: func() rig.Request {
			return write("/tasks", guessers+rotating(100), fmt.Sprint("guess-", serial.Add(1)), "")
		}},
		{name: "new addresses, new texts", callers: 4, next: func() rig.Request {
			return write("/posts", stranger(), "", unique())
		}},
	}
}

func (f *flood) send(g *rig.Guard) error {
	status, err := g.Visit(f.next())
	switch {
	case err != nil:
		return err
	case status == http.StatusCreated:
		f.admitted.Add(1)
	case status == http.StatusTooManyRequests:
		f.refused.Add(1)
	case status == http.StatusServiceUnavailable:
		f.busy.Add(1)
	default:
		return fmt.Errorf("%s: status %d", f.name, status)
	}
	return nil
}

// honest visitors read a page, post, add a task, and wait just as long as the limits ask.
type honest struct {
	faults
	visits [honestVisitors]int

	timesMu sync.Mutex
	times   rig.Times
}

func (h *honest) visit(g *rig.Guard, visitor int) {
	if h.visits[visitor] == 0 {
		time.Sleep(rand.N(2 * time.Second))
	}
	h.visits[visitor]++
	text := fmt.Sprintf("This is thought %d of visitor %d.", h.visits[visitor], visitor)
	h.send(g, rig.Request{Method: http.MethodGet, Path: "/", From: rig.Address(visitor)}, http.StatusOK)
	h.send(g, write("/posts", visitor, "", text), http.StatusCreated)
	h.send(g, write("/tasks", visitor, honestUser(visitor), ""), http.StatusCreated)
	time.Sleep(2 * time.Second)
}

func honestUser(visitor int) string { return fmt.Sprint("user-", visitor) }

func (h *honest) send(g *rig.Guard, r rig.Request, want int) {
	started := time.Now()
	h.note(g.Expect(r, want))
	took := time.Since(started)
	h.timesMu.Lock()
	defer h.timesMu.Unlock()
	h.times = append(h.times, took)
}

// takeTimes returns the times since it was last called.
func (h *honest) takeTimes() (times rig.Times) {
	h.timesMu.Lock()
	defer h.timesMu.Unlock()
	times, h.times = h.times, nil
	return times
}

func (h *honest) checkRecords(a *app) {
	posts, tasks := a.table("/posts"), a.table("/tasks")
	for visitor, want := range h.visits {
		if posted, added := len(posts[rig.Address(visitor)]), len(tasks[honestUser(visitor)]); posted != want || added != want {
			h.note(fmt.Errorf("the app has %d posts and %d tasks of visitor %d, want %d of each", posted, added, visitor, want))
		}
	}
}

func TestRaid(t *testing.T) {
	a := newApp(t)
	g := rig.Run(t, "upstream: "+a.url+raidRules)
	var h honest
	stopHonest := repeat(t, honestVisitors, func(visitor int) { h.visit(g, visitor) })
	time.Sleep(max(3*time.Second, scaled(20*time.Second)))
	quiet := h.takeTimes()

	var broken faults
	var stops []func()
	floods, length := newFloods(), scaled(10*time.Minute)
	for _, f := range floods {
		stops = append(stops, repeat(t, f.callers, func(int) { broken.note(f.send(g)) }))
	}
	gauges := watch(t, g, length)
	raided := h.takeTimes()
	for _, stop := range append(stops, stopHonest) {
		stop()
	}

	for _, f := range floods {
		t.Logf("%-38s %8d admitted %9d refused %6d told 503", f.name, f.admitted.Load(), f.refused.Load(), f.busy.Load())
	}
	broken.report(t, "raiders' requests without a proper answer")
	t.Logf("honest requests, quiet:  %v", quiet)
	t.Logf("honest requests, raided: %v", raided)
	h.checkRecords(a)
	h.report(t, "honest requests refused or lost")
	a.checkLimit(t, "/posts", 1, 2*time.Second)
	a.checkLimit(t, "texts", 1, 10*time.Second)
	a.checkLimit(t, "/tasks", 5, 10*time.Second)
	a.checkLimit(t, "/register", 3, 10*time.Second)
	if g.Metric("slowmode_blocked_requests_total") == 0 {
		t.Error("nobody was banned")
	}
	checkStoreHeld(t, g)
	for _, gauge := range gauges {
		gauge.checkLevel(t, length)
	}
}

func checkStoreHeld(t *testing.T, g *rig.Guard) {
	t.Helper()
	if failed := g.Metric("slowmode_store_errors_total"); failed > 0 {
		t.Errorf("%v calls to the store failed", failed)
	}
}

// gauge is something that must level off.
type gauge struct {
	name  string
	read  func() float64
	noise float64   // a rise this small means nothing
	peaks []float64 // one for each tenth of the raid
}

// watch reads the gauges for that long.
func watch(t *testing.T, g *rig.Guard, length time.Duration) []*gauge {
	metric := func(name string, unit float64) func() float64 {
		return func() float64 { return g.Metric(name) / unit }
	}
	gauges := []*gauge{
		{name: "resident MiB", read: metric("process_resident_memory_bytes", mebibyte), noise: 8},
		{name: "MiB of hits", read: metric("slowmode_memory_bytes", mebibyte), noise: 2},
		{name: "goroutines", read: metric("go_goroutines", 1), noise: 50},
		{name: "open files", read: metric("process_open_fds", 1), noise: 25},
		{name: "database MiB", read: func() float64 { return float64(g.DatabaseBytes()) / mebibyte }, noise: 2},
	}
	for range 10 {
		for _, gauge := range gauges {
			gauge.peaks = append(gauge.peaks, 0)
		}
		for end := time.Now().Add(length / 10); time.Now().Before(end); time.Sleep(min(2*time.Second, time.Until(end))) {
			for _, gauge := range gauges {
				peak := &gauge.peaks[len(gauge.peaks)-1]
				*peak = max(*peak, gauge.read())
			}
		}
	}
	t.Logf("the raid lasted %v; at its end there were %v bans", length, g.Metric("slowmode_blocks"))
	return gauges
}

// checkLevel compares the end of the raid with its first half. Steady growth would double the figure.
func (g *gauge) checkLevel(t *testing.T, length time.Duration) {
	t.Helper()
	// A hit is kept for a minute, and swept within another.
	const fillsUpIn = 2 * time.Minute
	line := fmt.Sprintf("%-12s by tenths: %5.0f", g.name, g.peaks)
	switch early, late := slices.Max(g.peaks[:5]), slices.Max(g.peaks[5:]); {
	case length/2 <= fillsUpIn:
		t.Log(line, "too short to judge")
	case late > 1.25*early+g.noise:
		t.Error(line, "does not level off")
	default:
		t.Log(line, "level")
	}
}
