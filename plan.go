package slowmode

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/slowmode/slowmode/internal/activity"
	"github.com/slowmode/slowmode/internal/control"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
	"github.com/slowmode/slowmode/internal/match"
	"github.com/slowmode/slowmode/internal/refusal"
	"github.com/slowmode/slowmode/internal/status"
	"github.com/slowmode/slowmode/internal/window"
)

// plan is a Config, with its defaults filled in, in the form that serving
// needs. A reload replaces it whole.
type plan struct {
	Config
	rules    []*rule
	byName   map[string]*rule
	matcher  *match.Set
	resolver *key.Resolver
	exempt   key.Ranges
	origins  refusal.Origins
	policy   ledger.Policy

	proxyNotice atomic.Pointer[proxyNotice]
}

func (p *plan) rule(name string) (*rule, error) {
	if len(p.rules) <= 8 { // quicker than hashing the name
		for _, r := range p.rules {
			if r.Name == name {
				return r, nil
			}
		}
	} else if r := p.byName[name]; r != nil {
		return r, nil
	}
	return nil, unknownRule(name)
}

func unknownRule(name string) error { return fmt.Errorf("%w %q", ErrUnknownRule, name) }

type rule struct {
	Rule
	keys    key.Builder
	refunds status.Set
	code    string
	answer  *refusal.Answer

	byAddress, byUser, byText bool
	// private is set if the rule's counts would tell of other people's activity.
	private bool

	book    *ledger.Book
	counter *activity.Counter
	setting atomic.Pointer[setting]
}

// setting is the limit and mode in force for a rule, overridden or not.
type setting struct {
	limit      Limit
	mode       Mode
	overridden bool
	until      time.Time

	window  window.Limit
	off     bool
	observe bool
	fields  fieldItems
}

// override puts o in force, or the configured values if it is zero or has lapsed.
func (r *rule) override(o control.Override) {
	if !r.fits(o) {
		o = control.Override{}
	}
	s := &setting{overridden: o != control.Override{}, until: o.Until}
	s.limit, s.mode = r.under(o)
	s.window, s.off, s.observe = window.Of(s.limit.Count, s.limit.Per), s.limit.Off(), s.mode == Observe
	s.fields.init(r.Name, s.window)
	// An override may end at any time, so hits are kept for the configured window too.
	if longest := max(r.Limit.Per, s.limit.Per); longest > 0 {
		r.book.Retain(window.Of(1, longest).Retention())
	}
	r.setting.Store(s)
}

// under returns the rule's limit and mode under o.
func (r *rule) under(o control.Override) (Limit, Mode) {
	limit := r.Limit
	if o.Limit.Value != "" {
		limit, _ = ParseLimit(o.Limit.Value) // Limit.String wrote it
	}
	return limit, cmp.Or(Mode(o.Mode.Value), r.Mode)
}

func (r *rule) fits(o control.Override) bool { return o.Fits(r.Limit.String(), string(r.Mode)) }

// claim makes c a claim for id. It works in place: copying a claim that was just
// written would take a fifth of the time of a whole refusal.
func (r *rule) claim(c *ledger.Claim, s *setting, id uint64) {
	c.Book, c.ID, c.Limit, c.Observe = r.book, id, s.window, s.observe
}
