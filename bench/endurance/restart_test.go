package endurance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
	"github.com/slowmode/slowmode/internal/testenv"
)

const onceAnHour = `
trusted_proxies: [127.0.0.1]
rules:
  - {name: post, match: POST /posts, limit: 1 per 1h}
`

// TestKill goes by the app's records, which also have the writes whose answers were lost.
func TestKill(t *testing.T) {
	a := newApp(t)
	g := rig.Run(t, "upstream: "+a.url+onceAnHour)
	var visitors, answered atomic.Int64
	var wrong faults
	rounds := scaled(100)
	for range rounds {
		var killed atomic.Bool
		before := answered.Load()
		stop := repeat(t, 32, func(int) {
			if killed.Load() {
				time.Sleep(time.Millisecond)
			} else if err := g.Expect(write("/posts", int(visitors.Add(1)), "", ""), http.StatusCreated); err == nil {
				answered.Add(1)
			} else if !killed.Load() {
				wrong.note(err)
			}
		})
		testenv.Eventually(t, "the load to flow", func() bool { return answered.Load() > before })
		time.Sleep(rand.N(200 * time.Millisecond))
		killed.Store(true)
		g.Signal(syscall.SIGKILL)
		stop()
		g.Restart()
	}
	wrong.report(t, "requests that failed before a kill")

	stored := slices.Collect(maps.Keys(a.table("/posts")))
	t.Logf("%d kills cut off %d requests; the app stored %d writes, %d of them unanswered",
		rounds, visitors.Load()-answered.Load(), len(stored), int64(len(stored))-answered.Load())
	var lost faults
	rig.Each(t, len(stored), func(i int) error {
		lost.note(g.Expect(rig.Request{Path: "/posts", From: stored[i]}, http.StatusTooManyRequests))
		return nil
	})
	lost.report(t, "admitted hits lost")
}

// TestReload changes the rules, the app's address and the source of users with each reload.
func TestReload(t *testing.T) {
	a := newApp(t)
	apps := [...]string{a.url, a.listen(t)}
	version := func(n int) string {
		users := [...]string{"{ask: {path: /me, field: user.id, cookies: [session]}}", "{header: X-User}", "{ask: {path: /who, field: user.id, cookies: [session]}}"}
		return "upstream: " + apps[n%len(apps)] + "\nuser: " + users[n%len(users)] + onceAnHour +
			fmt.Sprintf("  - {name: task, match: POST /tasks, by: user, limit: %d per 1m}\n", 1+n%5) +
			fmt.Sprintf("  - {name: version-%d, match: POST /version/%[1]d, limit: 1 per 1h}\n", n)
	}
	g := rig.Run(t, version(0))
	var dropped faults
	const spent = 0 // the visitor who has used up the limit
	dropped.note(g.Expect(write("/posts", spent, "", ""), http.StatusCreated))

	// Only writes are sent: the client would hide a dropped GET by sending it again.
	var tasks, refusals atomic.Int64
	stop := repeat(t, 32, func(caller int) {
		if caller%4 == 0 {
			refusals.Add(1)
			dropped.note(g.Expect(write("/posts", spent, "", ""), http.StatusTooManyRequests))
			return
		}
		n := int(tasks.Add(1))
		dropped.note(g.Expect(write("/tasks", n, honestUser(n), ""), http.StatusCreated))
	})
	reloads := scaled(200)
	for n := 1; n <= reloads; n++ {
		g.Reload(version(n))
		for _, want := range []int{http.StatusCreated, http.StatusTooManyRequests} {
			if err := g.Expect(write(fmt.Sprint("/version/", n), spent, "", ""), want); err != nil {
				t.Fatalf("after reload %d, its new rule: %v", n, err)
			}
		}
	}
	stop()

	t.Logf("%d reloads under %d admitted and %d refused requests", strings.Count(g.Output(), "msg=reloaded"), tasks.Load(), refusals.Load())
	stored := 0
	for _, records := range a.table("/tasks") {
		stored += len(records)
	}
	if int64(stored) != tasks.Load() {
		t.Errorf("the app stored %d writes", stored)
	}
	dropped.report(t, "requests dropped or wrongly answered")
}
