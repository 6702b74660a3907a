package slowmode

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowmode/slowmode/internal/control"
	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/ledger"
)

// Control is the operator's side of a guard, which package admin puts on the web.
//
// A change applies to the very next request, is kept in the store, and reaches
// other instances within a second. Its from argument says who made it, for the
// change log. A wrong value gives [Mistakes], and a store that is down
// [ErrUnavailable]; neither changes anything.
type Control struct{ guard *Guard }

// Control returns the guard's control.
func (g *Guard) Control() *Control { return &Control{g} }

// RuleState is a rule as it is in force.
type RuleState struct {
	Name       string
	Limit      Limit
	Mode       Mode
	Configured Rule
	Overridden bool
	// Until is when the override ends. Zero means never.
	Until time.Time
}

// Rules returns the rules in their configured order.
func (c *Control) Rules() []RuleState {
	rules := c.guard.plan.Load().rules
	states := make([]RuleState, len(rules))
	for i, r := range rules {
		s := r.setting.Load()
		states[i] = RuleState{r.Name, s.limit, s.mode, r.Rule, s.overridden, s.until}
	}
	return states
}

// Override changes a rule's limit or mode. What it leaves zero stays as it is in force.
type Override struct {
	Limit *Limit
	Mode  Mode
	// For is how long the override lasts. Zero means for good.
	For time.Duration
}

// Override changes a rule until the override ends, is cleared, or lapses because
// the configured value that it replaces has changed.
func (c *Control) Override(ctx context.Context, from, rule string, o Override) error {
	r, err := c.guard.plan.Load().rule(rule)
	if err != nil {
		return err
	}
	var m Mistakes
	if o.Limit != nil {
		m.limit("limit", *o.Limit)
	}
	mode := m.mode("mode", o.Mode)
	if m.lasting(o.For); len(m) > 0 {
		return m
	}
	return c.guard.board.Edit(ctx, func(s *control.Settings, now time.Time) error {
		before := s.Overrides[rule]
		if !r.fits(before) {
			before = control.Override{}
		}
		after := before
		if o.Limit != nil {
			after.Limit = control.Replacement{Value: o.Limit.String(), Configured: r.Limit.String()}
		}
		if o.Mode != "" {
			after.Mode = control.Replacement{Value: string(mode), Configured: string(r.Mode)}
		}
		if after == (control.Override{}) {
			return mistake("limit", "there is nothing to override; give a limit, a mode or both")
		}
		after.Until = until(now, o.For)
		s.Overrides[rule] = after
		s.Log(Change{Time: now, From: from, Action: "override", Subject: rule, Before: r.describe(before), After: r.describe(after), Until: after.Until})
		return nil
	})
}

// ClearOverride returns a rule to its configured limit and mode.
func (c *Control) ClearOverride(ctx context.Context, from, rule string) error {
	r, err := c.guard.plan.Load().rule(rule)
	if err != nil {
		return err
	}
	return c.guard.board.Edit(ctx, func(s *control.Settings, now time.Time) error {
		r.clearOverride(s, now, from)
		return nil
	})
}

func (r *rule) clearOverride(s *control.Settings, now time.Time, from string) {
	if o, found := s.Overrides[r.Name]; found {
		delete(s.Overrides, r.Name)
		s.Log(Change{Time: now, From: from, Action: "clear", Subject: r.Name, Before: r.describe(o), After: r.describe(control.Override{})})
	}
}

// describe puts the rule under o into words for the change log.
func (r *rule) describe(o control.Override) string {
	limit, mode := r.under(o)
	if mode == Observe {
		return limit.String() + ", observe"
	}
	return limit.String()
}

func (m *Mistakes) lasting(d time.Duration) {
	if d < 0 {
		m.add("for", "%v lies in the past; use a time such as 1h", d)
	}
}

func until(now time.Time, d time.Duration) time.Time {
	if d == 0 {
		return time.Time{}
	}
	return now.Add(d)
}

// Reset forgets one client's hits under a rule. The key has one value for each
// of the rule's parts, and is normalised as in [Guard.Allow].
func (c *Control) Reset(ctx context.Context, from, rule string, key ...string) error {
	p := c.guard.plan.Load()
	r, err := p.rule(rule)
	if err != nil {
		return err
	}
	id, err := r.id(key)
	if err != nil || id == 0 {
		return err
	}
	addr, _ := r.client(key)
	return c.reset(ctx, from, r, id, p.addressText(addr))
}

// ResetID is Reset for the ID of a [Refused].
func (c *Control) ResetID(ctx context.Context, from, rule, id string) error {
	r, err := c.guard.plan.Load().rule(rule)
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(strings.TrimSpace(id), 16, 64)
	if err != nil || number == 0 {
		return mistake("id", "%q is not the id of a refused client; take it from the list of refusals", id)
	}
	return c.reset(ctx, from, r, number, "")
}

func (c *Control) reset(ctx context.Context, from string, r *rule, id uint64, address string) error {
	if err := c.guard.ledger.Reset([]ledger.Claim{{Book: r.book, ID: id}}); err != nil {
		return err
	}
	return c.guard.board.Edit(ctx, func(s *control.Settings, now time.Time) error {
		s.Log(Change{Time: now, From: from, Action: "reset", Subject: r.Name, Before: address})
		return nil
	})
}

// Block is a Range of addresses whose guarded requests are refused, from Since
// until Until, or until it is lifted if that is zero. Ban marks one that the
// guard made itself.
type Block = control.Block

// Block blocks an address or a range for d, or until it is lifted if d is 0. A
// single IPv6 address stands for all that count as one client with it.
func (c *Control) Block(ctx context.Context, from, address string, d time.Duration) (Block, error) {
	var m Mistakes
	b := Block{Range: c.guard.plan.Load().parseRange(address, &m)}
	if m.lasting(d); len(m) > 0 {
		return Block{}, m
	}
	err := c.guard.board.Edit(ctx, func(s *control.Settings, now time.Time) error {
		b.Since, b.Until = now, until(now, d)
		s.Log(Change{Time: now, From: from, Action: "block", Subject: rangeText(b.Range), Until: b.Until})
		return s.Block(b)
	})
	if errors.Is(err, control.ErrFull) {
		err = mistake("address", "%v", err)
	}
	return b, err
}

// Unblock lifts the block or ban of an address or range, as Block reads it, and
// reports whether there was one.
func (c *Control) Unblock(ctx context.Context, from, address string) (found bool, err error) {
	var m Mistakes
	blocked := c.guard.plan.Load().parseRange(address, &m)
	if len(m) > 0 {
		return false, m
	}
	exact, _ := key.ParseRange(address) // as listed, a range of one IPv6 address has no length
	err = c.guard.board.Edit(ctx, func(s *control.Settings, now time.Time) error {
		for _, r := range []netip.Prefix{exact, blocked} {
			if found = s.Unblock(r); found {
				s.Log(Change{Time: now, From: from, Action: "unblock", Subject: rangeText(r)})
				break
			}
		}
		return nil
	})
	return found && err == nil, err
}

func (p *plan) parseRange(address string, m *Mistakes) netip.Prefix {
	r, err := key.ParseRange(address)
	if err != nil {
		m.add("address", "%v", err)
	} else if !strings.Contains(address, "/") {
		r = key.Group(r.Addr(), p.IPv6Prefix)
	}
	return r
}

// Blocks returns the blocks and bans in force, newest first: at most 20,000.
func (c *Control) Blocks() []Block { return reversed(c.guard.board.Blocks()) }

// Change is a line of the change log: at what Time and From where an Action was
// taken on a Subject, with its state Before and After, and Until when.
type Change = control.Change

// Changes returns the last 500 changes, newest first.
func (c *Control) Changes() []Change { return reversed(c.guard.board.Changes()) }

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}
