package library

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/contest"
	"github.com/slowmode/slowmode/internal/activity"
)

const runFor = 300 * time.Millisecond

// addresses returns n public addresses in a random order.
func addresses(n int) []string {
	keys := make([]string, n)
	for i, k := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		keys[i] = netip.AddrFrom4([4]byte{44, byte(k >> 16), byte(k >> 8), byte(k)}).String()
	}
	return keys
}

// hold has each contender that can do the work do it, on a new limiter each run.
func hold(title string, count int, per time.Duration, run func(limiter) float64) {
	var all []contest.Contender
	for _, c := range contenders {
		if strings.HasPrefix(title, "middleware") && strings.HasPrefix(c.name, "x/time") {
			continue
		}
		all = append(all, contest.Contender{Name: c.name, Run: func() float64 {
			l := c.open(count, per)
			defer l.close()
			return run(l)
		}})
	}
	contest.Hold(title, all[0], all[1:]...)
}

// cycle has the callers go through keys again and again, each from its own start.
func cycle(callers int, keys []string, prepare func() func(key string)) float64 {
	return contest.Rate(callers, runFor, func(caller int) func() {
		do, next := prepare(), new([32]int) // padded, so that callers share no cache line
		next[0] = caller * len(keys) / callers
		return func() {
			do(keys[next[0]])
			if next[0]++; next[0] == len(keys) {
				next[0] = 0
			}
		}
	})
}

func allowAll(l limiter, callers int, keys []string) float64 {
	return cycle(callers, keys, func() func(string) { return func(key string) { l.allow(key) } })
}

func spend(l limiter, keys []string, times int) {
	for range times {
		for _, key := range keys {
			l.allow(key)
		}
	}
}

func BenchmarkAllow(*testing.B) {
	million := addresses(1_000_000)
	tenThousand, revisits := traffic(million[:10_000], 60), traffic(million, 3)
	for _, callers := range []int{2, 1} {
		hold(fmt.Sprintf("Allow, one hot key being refused, %d goroutines", callers), 5, time.Hour, func(l limiter) float64 {
			spend(l, million[:1], 5)
			return allowAll(l, callers, million[:1])
		})
		hold(fmt.Sprintf("Allow, 10,000 keys, half refused, %d goroutines", callers), 30, time.Hour, func(l limiter) float64 {
			return replay(l, callers, tenThousand)
		})
	}
	hold("Allow, a million new keys, 2 goroutines", 5, time.Hour, func(l limiter) float64 {
		return replay(l, 2, million)
	})
	hold("Allow, a million keys in their cooldown, 2 goroutines", 1, time.Hour, func(l limiter) float64 {
		replay(l, 2, million)
		return replay(l, 2, revisits)
	})
	hold("Allow, a million keys at their second to fourth hit, 2 goroutines", 5, time.Hour, func(l limiter) float64 {
		replay(l, 2, million)
		return replay(l, 2, revisits)
	})
}

// traffic returns each key so many times, in a random order, and each time as a
// string of its own, as requests bring them.
func traffic(keys []string, times int) []string {
	all := slices.Repeat(keys, times)
	rand.New(rand.NewPCG(3, 4)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for i := range all {
		all[i] = strings.Clone(all[i])
	}
	return all
}

// replay has the callers share out the keys, and ask once for each.
func replay(l limiter, callers int, keys []string) float64 {
	var running sync.WaitGroup
	started := time.Now()
	for share := range slices.Chunk(keys, len(keys)/callers) {
		running.Go(func() { spend(l, share, 1) })
	}
	running.Wait()
	return float64(len(keys)) / time.Since(started).Seconds()
}

func BenchmarkMemory(*testing.B) {
	const title = "memory at a million one-hit keys"
	if !contest.Wanted(title) {
		return
	}
	heap := func() float64 {
		var m runtime.MemStats
		for range 3 { // finalizers free some limiters
			runtime.GC()
			time.Sleep(10 * time.Millisecond)
		}
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	fmt.Printf("\n%s\n", title)
	for _, c := range contenders {
		before, l := heap(), c.open(5, time.Hour)
		spend(l, addresses(1_000_000), 1)
		fmt.Printf("  %-42s %6.1f bytes a key\n", c.name, (heap()-before)/1e6)
		runtime.KeepAlive(l)
		l.close()
	}
}

// sink is a ResponseWriter that takes headers and body and keeps nothing.
type sink struct {
	header http.Header
	status int
	_      [128]byte
}

func (s *sink) Header() http.Header               { return s.header }
func (s *sink) WriteHeader(status int)            { s.status = status }
func (s *sink) Write(p []byte) (int, error)       { return len(p), nil }
func (s *sink) WriteString(p string) (int, error) { return len(p), nil }

var app = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })

// serveAll sends requests from the peers through h, and insists on the status.
func serveAll(h http.Handler, callers, status int, peers []string) float64 {
	return cycle(callers, peers, func() func(string) {
		w, r := &sink{header: http.Header{}}, httptest.NewRequest(http.MethodPost, "/posts", nil)
		return func(peer string) {
			clear(w.header)
			r.RemoteAddr = peer
			if h.ServeHTTP(w, r); w.status != status {
				panic(fmt.Sprint("status ", w.status, ", want ", status))
			}
		}
	})
}

func withPorts(keys []string) (peers []string) {
	for _, key := range keys {
		peers = append(peers, key+":40000")
	}
	return peers
}

func BenchmarkMiddleware(*testing.B) {
	keys := addresses(10_000)
	peers := traffic(withPorts(keys), 100)
	for _, callers := range []int{2, 1} {
		hold(fmt.Sprintf("middleware, admitted, 10,000 clients, %d goroutines", callers), 1000, time.Hour, func(l limiter) float64 {
			return serveAll(l.wrap(app), callers, http.StatusCreated, peers)
		})
		hold(fmt.Sprintf("middleware, refused, one client, %d goroutines", callers), 5, time.Hour, func(l limiter) float64 {
			h, r := l.wrap(app), httptest.NewRequest(http.MethodPost, "/posts", nil)
			r.RemoteAddr = withPorts(keys[:1])[0]
			for range 5 {
				h.ServeHTTP(httptest.NewRecorder(), r)
			}
			return serveAll(h, callers, http.StatusTooManyRequests, []string{r.RemoteAddr})
		})
	}
}

// BenchmarkCounting sets a refusal beside the counting that it does for the panel and the metrics.
func BenchmarkCounting(*testing.B) {
	refusal := func() float64 { return flood(newGuard(postRule(1, time.Hour)), addresses(1), 1) }
	counting := func() float64 {
		var recorder activity.Recorder
		counter := recorder.Counter("post")
		return contest.Rate(1, runFor, func(int) func() {
			return func() {
				if n := recorder.Sample(counter.Add(activity.Refused)); n > 0 {
					recorder.Record(activity.Refusal{Rule: "post", Address: "192.0.2.1", Count: n})
				}
			}
		})
	}
	contest.Hold("counting: its share of a refusal",
		contest.Contender{Name: "a refusal in the middleware", Run: refusal},
		contest.Contender{Name: "its counting alone", Run: counting, Aside: true})
}
