package slowmode

import (
	"github.com/slowmode/slowmode/internal/ledger"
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
	t.claims = append(t.claims, ledger.Claim{})
	r.claim(&t.claims[len(t.claims)-1], s, id)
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
func (t *ticket) decision() (d Decision) {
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
	d.follow(by, claim)
	return d
}

func (t *ticket) enforces() bool {
	for i := range t.claims {
		if !t.claims[i].Observe {
			return true
		}
	}
	return false
}
