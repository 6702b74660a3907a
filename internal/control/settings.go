// Package control keeps what operators change while slowmode runs: overrides
// of rules, blocks and bans, and the log of those changes. They live in the
// store, so that they outlive a restart and every instance follows them.
package control

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

const (
	// MaxBlocks caps blocks and bans together. The oldest bans make way.
	MaxBlocks = 20_000
	// maxChanges caps the change log.
	maxChanges = 500
)

// ErrFull means that no more blocks fit.
var ErrFull = fmt.Errorf("there are already %d blocks; lift some, or block a wider range", MaxBlocks)

// Settings is everything that operators have set. Its JSON is a stored format.
type Settings struct {
	Overrides map[string]Override `json:"overrides,omitempty"` // by rule name
	Blocks    []Block             `json:"blocks,omitempty"`    // oldest first
	Changes   []Change            `json:"changes,omitempty"`   // oldest first
}

// Override replaces a rule's configured limit, its mode, or both.
type Override struct {
	Limit Replacement `json:"limit,omitzero"`
	Mode  Replacement `json:"mode,omitzero"`
	Until time.Time   `json:"until,omitzero"` // zero: for good
}

// Replacement is a value, and the configured one that it was set in place of.
// The zero Replacement replaces nothing.
type Replacement struct {
	Value      string `json:"value"`
	Configured string `json:"configured"`
}

// Fits reports whether the values that o replaces are still the configured
// ones. If not, the configuration was edited later, and wins.
func (o Override) Fits(limit, mode string) bool {
	return (o.Limit.Value == "" || o.Limit.Configured == limit) && (o.Mode.Value == "" || o.Mode.Configured == mode)
}

// Block refuses every guarded request from a range of addresses.
type Block struct {
	Range netip.Prefix `json:"range"`
	// Ban is set if slowmode made the block, and not an operator.
	Ban   bool      `json:"ban,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"` // zero: until lifted
}

// Change is a line of the change log.
type Change struct {
	Time time.Time `json:"time"`
	// From says who made the change.
	From string `json:"from"`
	// Action is "override", "clear", "reset", "block" or "unblock".
	Action string `json:"action"`
	// Subject is a rule's name or a range of addresses.
	Subject string    `json:"subject"`
	Before  string    `json:"before,omitempty"`
	After   string    `json:"after,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

// Log appends to the change log.
func (s *Settings) Log(c Change) {
	s.Changes = append(s.Changes[max(len(s.Changes)+1-maxChanges, 0):], c)
}

// Block adds b, in place of any block of the same range.
func (s *Settings) Block(b Block) error {
	s.Unblock(b.Range)
	s.Blocks = append(s.Blocks, b)
	if s.dropOldestBans(); len(s.Blocks) > MaxBlocks {
		return ErrFull
	}
	return nil
}

// Unblock lifts the block of exactly that range, and reports whether there was one.
func (s *Settings) Unblock(r netip.Prefix) bool {
	before := len(s.Blocks)
	s.Blocks = slices.DeleteFunc(s.Blocks, func(b Block) bool { return b.Range == r })
	return len(s.Blocks) < before
}

// addBans adds those of bans whose range is not blocked yet.
func (s *Settings) addBans(bans map[netip.Prefix]Block) {
	bans = maps.Clone(bans)
	for _, b := range s.Blocks {
		delete(bans, b.Range)
	}
	s.Blocks = append(s.Blocks, slices.SortedFunc(maps.Values(bans), func(a, b Block) int { return a.Since.Compare(b.Since) })...)
	s.dropOldestBans()
}

func (s *Settings) dropOldestBans() {
	excess := len(s.Blocks) - MaxBlocks
	s.Blocks = slices.DeleteFunc(s.Blocks, func(b Block) bool {
		if b.Ban {
			excess--
		}
		return b.Ban && excess >= 0
	})
}

// current returns a copy of s without what has run out.
func (s *Settings) current(now time.Time) Settings {
	c := Settings{map[string]Override{}, slices.Clone(s.Blocks), slices.Clone(s.Changes)}
	for rule, o := range s.Overrides {
		if !over(o.Until, now) {
			c.Overrides[rule] = o
		}
	}
	c.Blocks = slices.DeleteFunc(c.Blocks, func(b Block) bool { return over(b.Until, now) })
	return c
}

func over(until, now time.Time) bool { return !until.IsZero() && !now.Before(until) }
