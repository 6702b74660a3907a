// Package rig drives the slowmode binary from outside, over loopback.
package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

// Guard is a running "slowmode run" with a client of its own.
type Guard struct {
	*testenv.Guard
	t      testing.TB
	client *http.Client
}

// Run starts the binary on a configuration.
func Run(t testing.TB, configYAML string) *Guard {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	return &Guard{testenv.RunGuard(t, configYAML), t, &http.Client{Transport: transport, Timeout: 30 * time.Second}}
}

// Address returns the nth of sixteen million visitors' addresses.
func Address(n int) string {
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}).String()
}

// Request is a visitor's request or a call to the admin API.
type Request struct {
	Method string // POST if empty
	Path   string
	From   string // goes in X-Forwarded-For
	Header map[string]string
	Body   string // a form, unless Header gives another type
}

// To returns the request for the server at base, a URL without a path.
func (r Request) To(base string) *http.Request {
	out, err := http.NewRequest(cmp.Or(r.Method, http.MethodPost), base+r.Path, strings.NewReader(r.Body))
	if err != nil {
		panic(err)
	}
	if r.Body != "" {
		out.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if r.From != "" {
		out.Header.Set("X-Forwarded-For", r.From)
	}
	for name, value := range r.Header {
		out.Header.Set(name, value)
	}
	return out
}

// Status sends r and reads the whole answer.
func Status(client *http.Client, r *http.Request) (int, error) {
	answer, err := client.Do(r)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode, err
}

// Expect sends r, and returns an error unless it is answered with that status.
func Expect(client *http.Client, r *http.Request, want int) error {
	got, err := Status(client, r)
	if err == nil && got != want {
		err = fmt.Errorf("%s %s: status %d, want %d", r.Method, r.URL, got, want)
	}
	return err
}

// Visit sends a visitor's request and returns the status of the answer.
func (g *Guard) Visit(r Request) (int, error) { return Status(g.client, r.To(g.URL)) }

// Expect sends a visitor's request that must be answered with that status.
func (g *Guard) Expect(r Request, want int) error { return Expect(g.client, r.To(g.URL), want) }

// Call makes a call to the admin API that must succeed.
func (g *Guard) Call(r Request) error {
	return Expect(g.client, g.Signed(r).To(g.AdminURL), http.StatusOK)
}

// Signed returns r as a call to the admin API.
func (g *Guard) Signed(r Request) Request {
	r.Header = map[string]string{"Authorization": "Bearer " + g.Token, "Content-Type": "application/json"}
	return r
}

// Check returns the call that charges a rule for so many keys, numbered from first.
func Check(rule string, first, count int, key func(n int) string) Request {
	type check struct {
		Rule string `json:"rule"`
		Key  string `json:"key"`
	}
	checks := make([]check, count)
	for i := range checks {
		checks[i] = check{rule, key(first + i)}
	}
	body, _ := json.Marshal(map[string]any{"checks": checks}) // strings always encode
	return Request{Path: "/v1/check", Body: string(body)}
}

// Fill charges a rule for the keys numbered from first up to end, all of which
// must be admitted.
func (g *Guard) Fill(rule string, first, end int, key func(n int) string) {
	g.t.Helper()
	const perCall = 32
	Each(g.t, (end-first+perCall-1)/perCall, func(call int) error {
		from := first + call*perCall
		return g.Call(Check(rule, from, min(perCall, end-from), key))
	})
}

// Metric returns one of the guard's metrics, named with its labels as in /metrics.
func (g *Guard) Metric(name string) float64 {
	g.t.Helper()
	answer, err := g.client.Get(g.AdminURL + "/metrics")
	if err != nil {
		g.t.Fatal(err)
	}
	defer answer.Body.Close()
	page, err := io.ReadAll(answer.Body)
	if err != nil {
		g.t.Fatal(err)
	}
	return Number(g.t, string(page), "\n"+name+" ")
}

// Number returns the number that follows label in text.
func Number(t testing.TB, text, label string) (value float64) {
	t.Helper()
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("no number after %q: %v", label, err)
	}
	return value
}

// DatabaseBytes returns the size of the default store, with its log.
func (g *Guard) DatabaseBytes() (total int64) {
	files, _ := filepath.Glob(filepath.Join(g.Dir, "slowmode.db*")) // the pattern is valid
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			total += info.Size()
		}
	}
	return total
}

// Each calls do for every number below n, from several goroutines. The first
// error ends the test.
func Each(t testing.TB, n int, do func(i int) error) {
	t.Helper()
	const callers = 32
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && failure.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					failure.Store(&err)
				}
			}
		})
	}
	running.Wait()
	if err := failure.Load(); err != nil {
		t.Fatal(*err)
	}
}

// Times are how long some requests took.
type Times []time.Duration

// Percentile returns the time that p percent of them did not exceed.
func (t Times) Percentile(p int) time.Duration {
	if len(t) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(t))[(len(t)*p+99)/100-1].Round(10 * time.Microsecond)
}

func (t Times) String() string {
	return fmt.Sprintf("median %v, p99 %v, worst %v, of %d", t.Percentile(50), t.Percentile(99), t.Percentile(100), len(t))
}
