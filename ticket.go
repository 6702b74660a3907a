package slowmode

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/refusal"
	"github.com/slowmode/slowmode/internal/window"
)

// ticket is what one request claims, under all its rules together.
type ticket struct {
	claims []ledger.Claim
	lines  []line
	at     int64 // when the hits were taken; 0 if they were not
}

// line is one rule's part of a ticket: claims[from:to], at least one.
type line struct {
	rule     *rule
	setting  *setting
	from, to int
	refunded bool
}

func (t *ticket) reset() { t.claims, t.lines, t.at = t.claims[:0], t.lines[:0], 0 }

// add claims a hit for id. Keys added in a row under one rule share a line.
func (t *ticket) add(r *rule, s *setting, id uint64) {
	t.claims = append(t.claims, r.claim(s, id))
	if last := len(t.lines) - 1; last >= 0 && t.lines[last].rule == r {
		t.lines[last].to++
		return
	}
	t.lines = append(t.lines, line{rule: r, setting: s, from: len(t.claims) - 1, to: len(t.claims)})
}

// tighter orders claims by how few hits are free, then by the longest wait.
func tighter(a, b *ledger.Claim) bool {
	return a.Free < b.Free || a.Free == b.Free && a.Next > b.Next
}

func (t *ticket) tightest(l *line) *ledger.Claim {
	c := &t.claims[l.from]
	for i := l.from + 1; i < l.to; i++ {
		if tighter(&t.claims[i], c) {
			c = &t.claims[i]
		}
	}
	return c
}

// decision goes by the tightest rule that enforces, once the verdicts are in.
func (t *ticket) decision() Decision {
	var by *rule
	var claim *ledger.Claim
	for i := range t.lines {
		l := &t.lines[i]
		if c := t.tightest(l); !c.Observe && (claim == nil || tighter(c, claim)) {
			by, claim = l.rule, c
		}
	}
	if claim == nil {
		return uncounted(nil)
	}
	return by.decision(claim, claim.Free > 0)
}

func (t *ticket) enforces() bool {
	for i := range t.claims {
		if !t.claims[i].Observe {
			return true
		}
	}
	return false
}

// fieldItems is what does not change in a rule's items of the IETF RateLimit fields.
type fieldItems struct {
	policy []string // one value, ready to go in a header map
	start  string   // of the RateLimit item, up to the remaining count
}

func newFieldItems(rule string, l window.Limit) fieldItems {
	name := `"` + url.PathEscape(rule) + `"` // a structured field's strings are ASCII
	return fieldItems{
		policy: []string{name + ";q=" + strconv.Itoa(l.Count) + ";w=" + strconv.Itoa(seconds(l.Per))},
		start:  name + ";r=",
	}
}

func seconds(ms int64) int { return refusal.Seconds(time.Duration(ms) * time.Millisecond) }

// addFields adds the RateLimit fields to h, beside any that the app has set.
// The header's values go in room, which must outlive the response.
func (t *ticket) addFields(h http.Header, room *[1]string) {
	var policy []string
	items := make([]byte, 0, 128)
	for i := range t.lines {
		l := &t.lines[i]
		if l.setting.observe || l.rule.private {
			continue
		}
		if policy == nil {
			policy = l.setting.fields.policy
		} else {
			policy, items = []string{policy[0] + ", " + l.setting.fields.policy[0]}, append(items, ", "...)
		}
		c := t.tightest(l)
		remaining := c.Free
		if t.at != 0 && !l.refunded {
			remaining--
		}
		items = strconv.AppendInt(append(items, l.setting.fields.start...), int64(remaining), 10)
		// In a refusal only the rules that refuse name a time, so none is later than Retry-After.
		if t.at != 0 || c.Refuses() {
			items = strconv.AppendInt(append(items, ";t="...), int64(seconds(c.Next)), 10)
		}
	}
	if policy == nil {
		return
	}
	room[0] = string(items)
	values := room[:]
	if theirs := h["Ratelimit"]; theirs != nil {
		values, policy = append(values, theirs...), append(policy[:1:1], h["Ratelimit-Policy"]...)
	}
	h["Ratelimit"], h["Ratelimit-Policy"] = values, policy
}
