//go:build linux

package servers

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
)

func BenchmarkConnections(b *testing.B) {
	title, app := wanted(b, "refusing a new connection per request"), newApp(b)
	r := post(1)
	r.Header = map[string]string{"Connection": "close"}
	loads := refusers(b, app, r)
	tenfold := newLoad(b, loads[0].server, refused, r).over(10 * usualConnections)
	hold(title, 1, append(loads, tenfold.as("slowmode, %d at once", tenfold.connections))...)
}

func BenchmarkForwardAuth(b *testing.B) {
	title := wanted(b, "forward-auth")
	s := newGuard(b, "forward_auth: caddy"+rules).site()
	about := func(method, path string) func(int) rig.Request {
		return func(visitor int) rig.Request {
			return rig.Request{Method: http.MethodGet, Path: "/", From: rig.Address(visitor), Header: map[string]string{
				"X-Forwarded-Method": method, "X-Forwarded-Uri": path, "X-Forwarded-Host": "board.example",
			}}
		}
	}
	votes := many(voters, about(http.MethodPost, "/votes"))
	hold(title, 1,
		newLoad(b, s, admitted, about(http.MethodGet, page.Path)(1)).as("no rule matches"),
		newLoad(b, s, refused, about(http.MethodPost, "/posts")(1)).as("refused"),
		newLoad(b, s, admitted, votes...).as("admitted"),
		newLoad(b, s, admitted, votes...).over(10*usualConnections).as("admitted, %d at once", 10*usualConnections))
}

func BenchmarkCheck(b *testing.B) {
	title := wanted(b, "calls to the check API")
	g := newGuard(b, proxying(newApp(b)))
	calls := func(rule string, keys, perCall int) []rig.Request {
		return many(keys/perCall, func(n int) rig.Request { return g.Signed(rig.Check(rule, n*perCall, perCall, rig.Address)) })
	}
	hold(title, 1,
		newLoad(b, g.admin(), admitted, calls("vote", voters, 1)...).as("admitted, 1 check a call"),
		newLoad(b, g.admin(), admitted, calls("vote", voters, 10)...).as("admitted, 10 checks a call"),
		newLoad(b, g.admin(), refused, calls("post", 1, 1)...).as("refused, 1 check a call"))
}

func BenchmarkAsk(b *testing.B) {
	title := wanted(b, "users known by asking the app")
	s := newGuard(b, proxying(newApp(b))+`  - {name: task, match: POST /tasks, by: user, limit: 1 per 1h}
  - {name: like, match: POST /likes, by: user, limit: 1000 per 1m}
user: {ask: {path: /me, field: user.id, cookies: [session]}}
`).site()
	by := func(path string) func(int) rig.Request {
		return func(user int) rig.Request {
			r := write(path, user)
			r.Header = map[string]string{"Cookie": "theme=dark; session=user" + strconv.Itoa(user)}
			return r
		}
	}
	const uncached = 50_000 // more users than the guard remembers
	hold(title, 1,
		newLoad(b, s, refused, many(100, post)...).as("refused, 100 addresses, for scale"),
		newLoad(b, s, refused, many(100, by("/tasks"))...).as("refused, 100 users"),
		newLoad(b, s, refused, many(1000, by("/tasks"))...).as("refused, 1000 users"),
		newLoad(b, s, admitted, many(uncached, by("/likes"))...).as("admitted, a lookup for every request"))
}

// BenchmarkPanel times what the panel asks for while a flood keeps the guard's only core busy.
func BenchmarkPanel(b *testing.B) {
	title, app := wanted(b, "the panel's answers during a flood (target: 200 ms)"), newApp(b)
	fmt.Printf("\n%s\n", title)
	for _, size := range []struct{ rules, blocks int }{{5, 0}, {500, 10_000}} {
		g := crowdedGuard(b, app, size.rules, size.blocks)
		calls := []rig.Request{{Method: http.MethodPatch, Path: "/v1/rules/vote", Body: `{"limit":"500 per 1m"}`}}
		for path := range strings.FieldsSeq("/ /v1/status /v1/rules /v1/activity?series=post /v1/refusals /v1/blocks?limit=100 /v1/changes /metrics") {
			calls = append(calls, rig.Request{Method: http.MethodGet, Path: path})
		}
		times := make([]rig.Times, len(calls))
		newLoad(b, g.site(), refused, post(size.blocks)).run(8, func() {
			for i, call := range calls {
				started := time.Now()
				check(b, g.Call(call))
				times[i] = append(times[i], time.Since(started))
			}
		})
		fmt.Printf("  %d rules, %d blocks\n", size.rules, size.blocks)
		for i, call := range calls {
			fmt.Printf("    %-5s %-34s median %9v  worst %9v\n", call.Method, call.Path, times[i].Percentile(50), times[i].Percentile(100))
		}
	}
}

// crowdedGuard starts a guard with so many rules, which has banned the first so many addresses.
func crowdedGuard(b *testing.B, app string, ruleCount, blocks int) guard {
	config := proxying(app)
	for n := strings.Count(rules, "name:"); n < ruleCount; n++ {
		config += fmt.Sprintf("  - {name: forum%d, match: POST /forum%[1]d/*/reply, limit: 5 per 1m}\n", n)
	}
	g := newGuard(b, config+"ban: {after: 1 per 1m, for: 1h}\n")
	rig.Each(b, blocks, func(n int) error {
		if err := g.Expect(post(n), admitted); err != nil {
			return err
		}
		return g.Expect(post(n), refused)
	})
	g.Reload(config) // or the flood would be banned too, and cost nothing
	if got := g.Metric("slowmode_blocks"); int(got) != blocks {
		b.Fatalf("%v blocks, want %d", got, blocks)
	}
	return g
}

// BenchmarkStart times a start after kill -9, up to the refusal of a client from before it.
func BenchmarkStart(b *testing.B) {
	title := wanted(b, "start-up on a database (to within 20 ms)")
	g := guard{rig.Run(b, proxying(newApp(b)))}
	fmt.Printf("\n%s\n", title)
	filled := 0
	for _, keys := range []int{1, 100_000, 1_000_000} {
		g.Fill("post", filled, keys, rig.Address)
		filled = keys
		var times rig.Times
		for range 5 {
			g.Kill()
			started := time.Now()
			g.Restart()
			check(b, rig.Expect(client, post(keys-1).To(g.URL), refused))
			times = append(times, time.Since(started))
		}
		fmt.Printf("  %9d keys, %5.1f MiB  median %9v  worst %9v\n", keys, float64(g.DatabaseBytes())/(1<<20), times.Percentile(50), times.Percentile(100))
	}
}
