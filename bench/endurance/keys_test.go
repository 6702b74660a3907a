package endurance

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
)

const keyRules = `
upstream: %s
store: %s
max_memory: %dMiB
trusted_proxies: [127.0.0.1]
rules:
  - {name: post, match: POST /posts, limit: 1 per 1h}
  - {name: copy-paste, match: POST /posts, by: "text:content", limit: 1 per 1h}
`

// TestManyKeys floods a guard with unique texts, through the check API since it
// takes 32 at a time. A store too slow for all of them gets as many as it takes
// in its time.
func TestManyKeys(t *testing.T) {
	const cooldowns, step = 10_000, 100_000
	text := func(n int) string { return "Buy cheap watches, offer number " + strconv.Itoa(n) }
	for _, c := range []struct {
		name, store string
		maxMemory   int // MiB
		patience    time.Duration
	}{
		{"memory", "memory", 64, 2 * time.Minute},
		{"SQLite", "sqlite:slowmode.db", 128, 4 * time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := rig.Run(t, fmt.Sprintf(keyRules, newApp(t).url, c.store, c.maxMemory))
			rig.Each(t, cooldowns, func(n int) error { return g.Expect(write("/posts", n, "", ""), http.StatusCreated) })

			keys, started := 0, time.Now()
			for ; keys < scaled(10_000_000) && time.Since(started) < c.patience; keys += step {
				g.Fill("copy-paste", keys, keys+step, text)
			}
			t.Logf("%d distinct texts in %v; the database has %d MiB", keys, time.Since(started).Round(time.Second), g.DatabaseBytes()/mebibyte)

			var erased faults
			rig.Each(t, cooldowns, func(n int) error {
				erased.note(g.Expect(write("/posts", n, "", ""), http.StatusTooManyRequests))
				return nil
			})
			erased.report(t, fmt.Sprintf("of %d cooldowns from before the flood, erased", cooldowns))
			if err := g.Expect(write("/posts", cooldowns, "", text(keys-1)), http.StatusTooManyRequests); err != nil {
				t.Errorf("the latest text is not remembered: %v", err)
			}
			checkStoreHeld(t, g)

			peak, evictions := peakMemory(t, g), g.Metric("slowmode_evictions_total")
			t.Logf("at most %.0f MiB resident under a max_memory of %d MiB; %.0f keys evicted", peak, c.maxMemory, evictions)
			if peak > 2*float64(c.maxMemory) {
				t.Error("that is more than twice max_memory")
			}
			if evictions == 0 && *scale >= 1 {
				t.Error("the flood never reached max_memory")
			}
		})
	}
}
