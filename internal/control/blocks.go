package control

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

// blockIndex finds the blocks around an address with one lookup for each prefix
// length in use.
type blockIndex struct {
	until   map[netip.Prefix]time.Time
	lengths [2][]int // for IPv4 and IPv6
}

func family(addr netip.Addr) int {
	if addr.Is4() {
		return 0
	}
	return 1
}

func (x *blockIndex) add(b Block) {
	if x.until == nil {
		x.until = map[netip.Prefix]time.Time{}
	}
	x.until[b.Range] = b.Until
	if lengths := &x.lengths[family(b.Range.Addr())]; !slices.Contains(*lengths, b.Range.Bits()) {
		*lengths = append(*lengths, b.Range.Bits())
	}
}

// Forever is the wait under a block that has no end.
const Forever = time.Duration(1<<63 - 1)

// wait returns how long addr stays blocked, or 0.
func (x *blockIndex) wait(addr netip.Addr, now func() time.Time) (longest time.Duration) {
	for _, length := range x.lengths[family(addr)] {
		around, _ := addr.Prefix(length) // an invalid address gives a prefix that is in no block
		if until, found := x.until[around]; found && until.IsZero() {
			return Forever
		} else if found {
			longest = max(longest, until.Sub(now()))
		}
	}
	return longest
}

// AnyBlocks reports whether Blocked could be true of anybody.
func (b *Board) AnyBlocks() bool {
	return b.anyUnsaved.Load() || len(b.snapshot.Load().Blocks) > 0
}

// Blocked returns how long addr stays blocked: 0 if it is not, or Forever.
func (b *Board) Blocked(addr netip.Addr) (wait time.Duration) {
	// In this order, since a ban leaves the unsaved ones once it is in the snapshot.
	if b.anyUnsaved.Load() {
		b.bansMu.RLock()
		wait = b.unsavedIndex.wait(addr, b.clock.Time)
		b.bansMu.RUnlock()
	}
	return max(wait, b.snapshot.Load().index.wait(addr, b.clock.Time))
}

// Ban blocks a range at once, and saves the ban as soon as the store can take it.
func (b *Board) Ban(r netip.Prefix, d time.Duration) {
	now := b.clock.Time()
	b.bansMu.Lock()
	if len(b.unsaved) < MaxBlocks {
		b.unsaved[r] = Block{Range: r, Ban: true, Since: now, Until: now.Add(d)}
		b.unsavedIndex.add(b.unsaved[r])
		b.anyUnsaved.Store(true)
	}
	b.bansMu.Unlock()
	nudge(b.banned)
}

// Blocks returns the blocks and bans in force, oldest first.
func (b *Board) Blocks() []Block {
	unsaved := b.unsavedBans()
	s := Settings{Blocks: slices.Clone(b.snapshot.Load().Blocks)}
	s.addBans(unsaved)
	return s.current(b.clock.Time()).Blocks
}

func (b *Board) unsavedBans() map[netip.Prefix]Block {
	b.bansMu.RLock()
	defer b.bansMu.RUnlock()
	return maps.Clone(b.unsaved)
}

func (b *Board) markSaved(bans map[netip.Prefix]Block) {
	b.bansMu.Lock()
	defer b.bansMu.Unlock()
	maps.DeleteFunc(b.unsaved, func(r netip.Prefix, ban Block) bool { return bans[r] == ban })
	b.unsavedIndex = blockIndex{}
	for _, ban := range b.unsaved {
		b.unsavedIndex.add(ban)
	}
	b.anyUnsaved.Store(len(b.unsaved) > 0)
}
