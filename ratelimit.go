package slowmode

import (
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/refusal"
	"github.com/slowmode/slowmode/internal/window"
)

// fieldItems makes a rule's items of the IETF RateLimit and RateLimit-Policy
// fields. Each is a slice of one, ready to go in a header map, and is shared.
type fieldItems struct {
	name   string
	policy []string
	recent [64]atomic.Pointer[fieldItem] // the same few recur, and then cost no allocation
}

type fieldItem struct {
	remaining, seconds int
	text               [1]string
}

func (f *fieldItems) init(rule string, l window.Limit) {
	f.name = `"` + url.PathEscape(rule) + `"` // a structured field's strings are ASCII
	f.policy = []string{f.name + ";q=" + strconv.Itoa(l.Count) + ";w=" + strconv.Itoa(seconds(l.Per))}
}

func seconds(ms int64) int { return refusal.Seconds(time.Duration(ms) * time.Millisecond) }

// state returns the RateLimit item. It names no time if seconds is 0.
func (f *fieldItems) state(remaining, seconds int) []string {
	place := &f.recent[uint(remaining*7+seconds)%uint(len(f.recent))]
	item := place.Load()
	if item == nil || item.remaining != remaining || item.seconds != seconds {
		text := strconv.AppendInt(append(append(make([]byte, 0, 64), f.name...), ";r="...), int64(remaining), 10)
		if seconds > 0 {
			text = strconv.AppendInt(append(text, ";t="...), int64(seconds), 10)
		}
		item = &fieldItem{remaining, seconds, [1]string{string(text)}}
		place.Store(item)
	}
	return item.text[:]
}

// addFields adds the RateLimit fields to h, ahead of any that the app has set.
func (t *ticket) addFields(h http.Header) {
	var state, policy []string
	for i := range t.lines {
		l := &t.lines[i]
		if l.setting.observe || l.rule.private {
			continue
		}
		c := t.tightest(l)
		remaining, wait := c.Free, seconds(c.Next)
		if t.at != 0 && !l.refunded {
			remaining--
		} else if t.at == 0 && !c.Refuses() {
			wait = 0 // no time may be later than Retry-After
		}
		state, policy = joined(state, l.setting.fields.state(remaining, wait)), joined(policy, l.setting.fields.policy)
	}
	if state == nil {
		return
	}
	if theirs := h["Ratelimit"]; theirs != nil {
		state, policy = append(state[:1:1], theirs...), append(policy[:1:1], h["Ratelimit-Policy"]...)
	}
	h["Ratelimit"], h["Ratelimit-Policy"] = state, policy
}

func joined(list, item []string) []string {
	if list == nil {
		return item
	}
	return []string{list[0] + ", " + item[0]}
}
