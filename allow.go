package slowmode

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/control"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/refusal"
	"github.com/slowmode/slowmode/internal/window"
)

// Decision is the answer to one request.
type Decision struct {
	Allowed bool
	// Remaining is how many more hits fit right now. Where nothing is counted, as
	// under a rule that is off, it is the largest count: 10,000.
	Remaining int
	// RetryAfter is how long a refused client must wait. Under a block that has
	// no end it is 0.
	RetryAfter time.Duration

	rule *rule // nil under a block
	// The hit that Allow took, if at is not 0. nonce tells it from its like.
	id, nonce uint64
	at        int64
}

// Rule returns the name of the rule that decided, or "" if none did.
func (d Decision) Rule() string {
	if d.rule == nil {
		return ""
	}
	return d.rule.Name
}

// Code returns "RATE_LIMITED", "DUPLICATE" or "BLOCKED" for a refusal, else "".
func (d Decision) Code() string {
	switch {
	case d.Allowed:
		return ""
	case d.rule == nil:
		return refusal.Blocked
	}
	return d.rule.code
}

func uncounted(r *rule) Decision { return Decision{Allowed: true, Remaining: window.MaxCount, rule: r} }

func blocked(wait time.Duration) Decision {
	if wait == control.Forever {
		wait = 0
	}
	return Decision{RetryAfter: wait}
}

// follow makes the zero d what c, the tightest claim, amounts to. Like
// rule.claim, it works in place for speed.
func (d *Decision) follow(r *rule, c *ledger.Claim) {
	if d.rule, d.Allowed = r, !c.Refuses(); d.Allowed {
		d.Remaining = max(c.Free-1, 0)
	} else {
		d.RetryAfter = time.Duration(c.Next) * time.Millisecond
	}
}

// Allow takes one hit for key under the named rule, if it fits.
//
// The key is normalised as the rule's By says, and so shares its count with the
// requests that Wrap sees. Under a rule by "ip", what is no address is taken as
// it is, and an address may be exempt or blocked.
//
// A refusal is no error. Allow asks no store once ctx has ended, but having
// asked it sees its hit through: it waits at most half a second for a store that
// is silent, and a few seconds in the queue of one that is overloaded.
func (g *Guard) Allow(ctx context.Context, rule, key string) (d Decision, err error) {
	p := g.plan.Load()
	r, err := p.rule(rule)
	if err != nil {
		return Decision{}, err
	}
	if g.ledger.Stored() && ctx.Err() != nil {
		return Decision{}, ctx.Err()
	}
	if r.byAddress && (g.board.AnyBlocks() || !p.exempt.Empty()) {
		if d, decided := g.screenAddress(p, r, key); decided {
			return d, nil
		}
	}
	var id uint64
	if r.keys.Verbatim(key) {
		id = r.book.StringID(key)
	} else if id, err = r.id([]string{key}); err != nil {
		return Decision{}, err
	}
	s := r.setting.Load()
	if s.off || id == 0 {
		return uncounted(r), nil
	}

	var claims [1]ledger.Claim
	c := &claims[0]
	r.claim(c, s, id)
	at, err := g.ledger.Charge(claims[:])
	if err != nil && s.observe {
		return uncounted(r), nil
	} else if err != nil {
		return Decision{}, err
	}
	if n := g.count(r, c, at != 0); n > 0 {
		g.recordKey(p, r, c, n, key)
	}
	if d.follow(r, c); c.Charged() {
		d.id, d.at, d.nonce = id, at, rand.Uint64()
	}
	return d, nil
}

// screenAddress decides for a key that is an exempt or a blocked address.
func (g *Guard) screenAddress(p *plan, r *rule, value string) (d Decision, decided bool) {
	addr, ok := key.ParseAddr(value)
	if !ok {
		return Decision{}, false
	}
	if p.exempt.Contains(addr) {
		return uncounted(r), true
	}
	wait := g.board.Blocked(addr)
	if wait > 0 {
		g.countBlocked(p, addr)
	}
	return blocked(wait), wait > 0
}

// id returns the id of the key that has these values, one for each part, or 0
// if the rule has no text to count.
func (r *rule) id(values []string) (uint64, error) {
	v := visits.Get().(*visit)
	defer visits.Put(v)
	if err := r.keys.FromValues(&v.keys, values); err != nil {
		return 0, mistake("key", "rule %q: %v", r.Name, err)
	}
	if v.keys.Len() == 0 {
		return 0, nil
	}
	return r.book.ID(v.keys.At(0)), nil
}

// Refund gives back the hit that Allow took for d, as when the app rejects what
// was admitted. It does nothing if d took none, or was refunded before.
func (g *Guard) Refund(_ context.Context, d Decision) error {
	if d.at == 0 {
		return nil
	}
	_, err := g.refundOnce([]hit{{d.rule, d.id}}, d.at, d.nonce)
	return err
}

type hit struct {
	rule *rule
	id   uint64
}

// refundOnce refunds hits, unless it did so for this nonce before. It knows
// from a mark for each hit: a cooldown for as long as the hit is remembered.
func (g *Guard) refundOnce(hits []hit, at int64, nonce uint64) (refunded bool, err error) {
	var marks, claims []ledger.Claim
	for _, h := range hits {
		if book := h.rule.book; book.Remembers(at) {
			markBook := g.ledger.Book(h.rule.Name + "/refunds") // no rule's name has a slash
			markBook.Retain(book.Retention())
			marks = append(marks, ledger.Claim{Book: markBook, ID: max(h.id^nonce, 1), Limit: window.Limit{Count: 1, Per: book.Retention()}})
			claims = append(claims, ledger.Claim{Book: book, ID: h.id})
		}
	}
	if len(claims) == 0 {
		return false, nil
	}
	if marked, err := g.ledger.Mark(marks); marked == 0 {
		return false, err
	}
	for _, h := range hits {
		h.rule.counter.Add(activity.Refunded)
	}
	return true, g.ledger.Refund(claims, at)
}
