package redis

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode/store"
)

func TestClockFollowsTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		for _, step := range []struct {
			name                  string
			ahead, travel, wantAt time.Duration
		}{
			{"first reading", 30 * time.Second, 10 * time.Millisecond, 30*time.Second - 10*time.Millisecond},
			{"quicker reply", 30 * time.Second, time.Millisecond, 30*time.Second - time.Millisecond},
			{"slow reply", 30 * time.Second, time.Second, 30*time.Second - time.Millisecond},
			{"server set back", -30 * time.Second, time.Millisecond, -30*time.Second - time.Millisecond},
		} {
			sent := time.Now()
			time.Sleep(step.travel)
			c.observe(sent.Add(step.ahead).UnixMicro(), sent)
			time.Sleep(time.Minute)
			if now, _ := c.now(); time.Until(time.UnixMicro(now)) != step.wantAt {
				t.Errorf("%s: the estimate is %v ahead, want %v", step.name, time.Until(time.UnixMicro(now)), step.wantAt)
			}
		}
	})
}

func TestCacheIsBounded(t *testing.T) {
	var c cache
	row := encode(store.Row{Value: make([]byte, 1000)})
	for key := range store.Key(3 * cacheSize / len(row)) {
		c.save([]store.Key{key, key / 2}, [][]byte{row, row})
	}
	if held := len(c.rows) * len(row); held > cacheSize || held < cacheSize/2 {
		t.Errorf("the cache holds %d bytes", held)
	}
}
