package activity

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestHistoryCoversTheLastHour(t *testing.T) {
	var r Recorder
	c := r.Counter("post")
	for second := range 3625 {
		if second == 0 || second >= 3610 {
			c.Add(Refused)
		}
		r.Tick()
	}
	want := make([]uint32, buckets)
	want[buckets-2], want[buckets-1] = 10, 5
	if got := r.History([]string{"post"}).Rules[0]; !slices.Equal(got.Refused, want) || slices.Max(got.Admitted) != 0 {
		t.Errorf("refused: %v", got.Refused)
	}
	if c.Total(Refused) != 16 {
		t.Errorf("the total is %d, want 16", c.Total(Refused))
	}
}

func TestFlooderIsOnTopAmongManyClients(t *testing.T) {
	var r Recorder
	c, recorded := r.Counter("post"), 0
	refuse := func(address string) {
		if count := r.Sample(c.Add(Refused)); count > 0 {
			recorded++
			r.Record(Refusal{Rule: "post", Address: address, Count: count})
		}
	}
	for i := range 100_000 {
		refuse("flooder")
		refuse(strconv.Itoa(i))
	}
	top, latest := r.Refusals()
	if top[0].Address != "flooder" || top[0].Count < 70_000 || top[0].Count > 130_000 {
		t.Errorf("on top: %+v", top[0])
	}
	if recorded > 5000 || len(top) != maxTop || len(latest) != maxLatest || len(r.refusals.tracked) > maxTracked {
		t.Errorf("%d recorded, %d on top, %d latest, %d tracked", recorded, len(top), len(latest), len(r.refusals.tracked))
	}

	r.Tick()
	r.Tick()
	refuse("late")
	if _, latest = r.Refusals(); latest[0].Address != "late" || latest[0].Count != 1 {
		t.Errorf("after a quiet second the latest is %+v", latest[0])
	}
}

func TestActiveFlooderOutranksAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Recorder
		r.Record(Refusal{Address: "earlier", Count: 1_000_000})
		time.Sleep(2 * time.Minute)
		r.Record(Refusal{Address: "now", Count: 10})
		if top, _ := r.Refusals(); top[0].Address != "now" || top[1].Address != "earlier" {
			t.Errorf("on top: %+v", top)
		}
	})
}
