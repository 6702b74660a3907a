package endurance

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
	"github.com/slowmode/slowmode/internal/testenv"
)

// hungUp stands for the status of a connection that was closed without an answer.
const hungUp = 0

// nuisance is a way to tie up a server, and the end that it must meet.
type nuisance struct {
	name        string
	connections int
	opening     string // sent at once
	trickle     string // sent every second after it
	idles       bool   // the opening is a good request; the end comes after its answer
	ends        []int
	limit       time.Duration // the guard's documented time-out, if one applies
}

func nuisances() []nuisance {
	const get = "GET / HTTP/1.1\r\nHost: board.example\r\n"
	post := func(path, kind string, length int) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: board.example\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", path, kind, length)
	}
	const form, deep = "application/x-www-form-urlencoded", 1 << 20
	timedOut := []int{http.StatusRequestTimeout}
	return []nuisance{
		{name: "idle after a request", connections: 10_000, opening: get + "\r\n", idles: true, ends: []int{hungUp}, limit: 10 * time.Second},
		{name: "never a byte", connections: 500, ends: []int{hungUp}, limit: 10 * time.Second},
		{name: "slow headers", connections: 500, opening: get + "X-Slow: ", trickle: "a", ends: []int{hungUp, http.StatusBadRequest}, limit: 10 * time.Second},
		{name: "slow body that a rule reads", connections: 500, opening: post("/posts", form, 10_000) + "content=", trickle: "a", ends: timedOut, limit: 15 * time.Second},
		{name: "slow body for the app", connections: 500, opening: post("/upload", form, 10_000), trickle: "a", ends: timedOut, limit: 30 * time.Second},
		{name: "a header of 1 MiB", connections: 100, opening: get + "X-Huge: " + strings.Repeat("a", 1<<20) + "\r\n\r\n", ends: []int{http.StatusRequestHeaderFieldsTooLarge}},
		{name: "100,000 headers", connections: 100, opening: get + strings.Repeat("X-Many: a\r\n", 100_000) + "\r\n", ends: []int{http.StatusRequestHeaderFieldsTooLarge}},
		{name: "JSON a million arrays deep", connections: 100, opening: post("/posts", "application/json", deep) + strings.Repeat("[", deep), ends: []int{http.StatusBadRequest}},
		{name: "JSON a million objects deep", connections: 100, opening: post("/posts", "application/json", 5*deep) + strings.Repeat(`{"a":`, deep), ends: []int{http.StatusBadRequest}},
	}
}

// grace is how long after its time-out a nuisance may last.
const grace = 5 * time.Second

// crowd is the connections of one nuisance.
type crowd struct {
	nuisance
	wrong   faults
	waiting sync.WaitGroup

	mu    sync.Mutex
	times rig.Times
	seen  map[int]int
}

// join opens one more connection, and awaits its end in the background.
func (c *crowd) join(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	started, answers := time.Now(), bufio.NewReaderSize(conn, 512)
	_ = conn.SetDeadline(started.Add(c.limit + grace)) // an open TCP connection takes one
	go c.pester(conn)
	if c.idles {
		if status, err := nextStatus(answers); status != http.StatusOK {
			return errors.Join(fmt.Errorf("status %d before going idle", status), err, conn.Close())
		}
	}
	c.waiting.Go(func() {
		defer conn.Close()
		status, err := nextStatus(answers)
		if err == nil && !slices.Contains(c.ends, status) {
			err = fmt.Errorf("status %d, want one of %d", status, c.ends)
		}
		c.wrong.note(err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.times = append(c.times, time.Since(started))
		c.seen[status]++
	})
	return nil
}

// pester writes until there is no more to say, or the connection is closed.
func (c *crowd) pester(conn net.Conn) {
	for _, err := io.WriteString(conn, c.opening); err == nil && c.trickle != ""; _, err = io.WriteString(conn, c.trickle) {
		time.Sleep(time.Second)
	}
}

// nextStatus fails only if there is neither an answer nor a hang-up.
func nextStatus(answers *bufio.Reader) (int, error) {
	if _, err := answers.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
		return hungUp, err
	} else if err != nil {
		return hungUp, nil
	}
	answer, err := http.ReadResponse(answers, nil)
	if err != nil {
		return hungUp, err
	}
	_ = answer.Body.Close() // reads it; a reset at its end takes nothing from the status
	return answer.StatusCode, nil
}

// TestNuisances sets them all on one guard at once, beside honest visitors.
func TestNuisances(t *testing.T) {
	a := newApp(t)
	g := rig.Run(t, "upstream: "+a.url+raidRules)
	var h honest
	stopHonest := repeat(t, honestVisitors, func(visitor int) { h.visit(g, visitor) })

	var crowds []*crowd
	for _, n := range nuisances() {
		c := &crowd{nuisance: n, seen: map[int]int{}}
		rig.Each(t, c.connections, func(int) error { return c.join(strings.TrimPrefix(g.URL, "http://")) })
		crowds = append(crowds, c)
	}
	t.Logf("once the last has connected: %v open files, %v goroutines", g.Metric("process_open_fds"), g.Metric("go_goroutines"))
	for _, c := range crowds {
		c.waiting.Wait()
		c.wrong.report(t, fmt.Sprintf("%d × %s: statuses (0 is a hang-up) %v, the last after %v; late or wrong ends",
			c.connections, c.name, c.seen, c.times.Percentile(100).Round(time.Millisecond)))
	}
	stopHonest()

	t.Logf("honest requests meanwhile: %v", h.takeTimes())
	h.checkRecords(a)
	h.report(t, "honest requests refused or lost")
	t.Logf("at most %.0f MiB resident; %.1f s of CPU, %v collections", peakMemory(t, g), g.Metric("process_cpu_seconds_total"), g.Metric("go_gc_duration_seconds_count"))
	testenv.Eventually(t, "the guard to let go of the connections", func() bool {
		return g.Metric("process_open_fds") < 3*honestVisitors && g.Metric("go_goroutines") < 5*honestVisitors
	})
}
