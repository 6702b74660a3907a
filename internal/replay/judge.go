package replay

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/window"
)

// A claim is one key of one request under one rule, as the sorters carry it.
type claim struct {
	rule  int
	flags byte
	id    uint64
	label []byte // what names the client
}

const (
	refunded = 1 << iota // the logged status gives the hit back
	refused
)

func (c claim) append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, c.flags), c.id)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.rule)), uint64(len(c.label)))
	return append(dst, c.label...)
}

func cutClaim(record []byte) (c claim, rest []byte) {
	c.flags, c.id, rest = record[0], binary.LittleEndian.Uint64(record[1:]), record[9:]
	rule, n := binary.Uvarint(rest)
	size, m := binary.Uvarint(rest[n:])
	rest = rest[n+m:]
	c.rule, c.label = int(rule), rest[:size]
	return c, rest[size:]
}

// judge charges the requests in time order, and queues each verdict under its client.
func (p *Replay) judge() error {
	var claims []claim
	var charges []ledger.Claim
	done, total := 0, p.requests.count
	return p.requests.each(func(at uint64, record []byte) error {
		done++
		p.progress("judging", done, total)
		p.now, claims, charges = int64(at), claims[:0], charges[:0]
		for len(record) > 0 {
			var c claim
			c, record = cutClaim(record)
			r := p.rules[c.rule]
			claims = append(claims, c)
			charges = append(charges, ledger.Claim{Book: r.book, ID: c.id, Limit: r.limit, Observe: r.observe})
		}
		chargedAt, err := p.ledger.Charge(charges)
		if err != nil {
			return err
		}
		if chargedAt == 0 {
			p.report.Refused++
		}
		bucket := (p.now - p.report.ChartStart.UnixMilli()) / (p.report.ChartStep * 1000)
		seenRule, refusingRule := -1, -1 // a rule counts a request once, however many keys it has
		for i, c := range claims {
			r := p.rules[c.rule]
			if c.rule != seenRule {
				r.Chart.Matched[bucket]++
			}
			seenRule = c.rule
			if charges[i].Free > 0 {
				c.label = nil
			} else if c.flags |= refused; c.rule != refusingRule {
				refusingRule = c.rule
				r.Refused++
				r.Chart.Refused[bucket]++
			}
			if chargedAt != 0 && c.flags&refunded != 0 && charges[i].Charged() {
				if err := p.ledger.Refund(charges[i:i+1], chargedAt); err != nil {
					return err
				}
			}
			p.record = c.append(binary.LittleEndian.AppendUint64(p.record[:0], at))
			if err := p.verdicts.add(c.id, p.record); err != nil {
				return err
			}
		}
		return nil
	})
}

// A client is one key under one rule.
type client struct {
	rule             *rule
	id               uint64
	label            []byte
	matched, refused int
	// hits are those it would have had without a limit, and peak is the
	// smallest count that would have admitted them all.
	hits []int64
	peak int
}

// sumUp goes through the verdicts client by client.
func (p *Replay) sumUp() error {
	var who client
	done, total := 0, p.verdicts.count
	err := p.verdicts.each(func(id uint64, record []byte) error {
		done++
		p.progress("summing up", done, total)
		c, _ := cutClaim(record[8:])
		if r := p.rules[c.rule]; who.id != id || who.rule != r {
			who.finish()
			who = client{rule: r, id: id, label: who.label[:0], hits: who.hits[:0]}
		}
		who.add(int64(binary.LittleEndian.Uint64(record)), c)
		return nil
	})
	who.finish()
	return err
}

func (who *client) add(at int64, c claim) {
	who.matched++
	if c.flags&refused != 0 {
		if who.refused++; who.refused == 1 {
			who.label = append(who.label, c.label...)
		}
	}
	endless := window.Limit{Count: math.MaxInt32, Per: who.rule.limit.Per}
	inWindow := endless.Count - endless.Judge(who.hits, at).Free
	who.peak = max(who.peak, inWindow+1)
	if inWindow < len(who.hits)/2 {
		who.hits = slices.Delete(who.hits, 0, len(who.hits)-inWindow)
	}
	if c.flags&refunded == 0 {
		who.hits = append(who.hits, at)
	}
}

func (who *client) finish() {
	r := who.rule
	if r == nil {
		return
	}
	r.Clients++
	r.peaks[min(who.peak, window.MaxCount+1)]++
	if who.refused > 0 {
		r.ClientsRefused++
		r.rank(who)
	}
}
