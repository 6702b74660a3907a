package control

import (
	"errors"
	"net/netip"
	"testing"
	"time"
)

func host(n int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}), 32)
}

func TestOldestBansMakeWayAndBlocksNever(t *testing.T) {
	var s Settings
	for n := range MaxBlocks {
		s.Blocks = append(s.Blocks, Block{Range: host(n), Ban: n == 7 || n == 9})
	}
	s.addBans(map[netip.Prefix]Block{host(0): {Range: host(0), Ban: true}, host(-1): {Range: host(-1), Ban: true}})
	if len(s.Blocks) != MaxBlocks || s.Blocks[0].Ban || s.Blocks[7].Range != host(8) || s.Blocks[MaxBlocks-1].Range != host(-1) {
		t.Fatalf("%d blocks, starting %v", len(s.Blocks), s.Blocks[:9])
	}
	for n, want := range []error{nil, nil, ErrFull} {
		if err := s.Block(Block{Range: host(MaxBlocks + n)}); !errors.Is(err, want) {
			t.Errorf("block %d past the cap: %v, want %v", n, err, want)
		}
	}
}

func TestChangeLogIsCapped(t *testing.T) {
	var s Settings
	for n := range 2 * maxChanges {
		s.Log(Change{Time: time.Unix(int64(n), 0)})
	}
	if len(s.Changes) != maxChanges || s.Changes[0].Time.Unix() != maxChanges {
		t.Errorf("%d changes, the first at %d", len(s.Changes), s.Changes[0].Time.Unix())
	}
}

func TestLongestOfOverlappingBlocksCounts(t *testing.T) {
	now := time.Unix(1000, 0)
	var x blockIndex
	x.add(Block{Range: netip.MustParsePrefix("192.0.2.1/32"), Until: now.Add(time.Minute)})
	x.add(Block{Range: netip.MustParsePrefix("192.0.2.0/24"), Until: now.Add(time.Hour)})
	x.add(Block{Range: netip.MustParsePrefix("198.51.100.0/24"), Until: now.Add(-time.Hour)})
	x.add(Block{Range: netip.MustParsePrefix("2001:db8::/32")})
	for addr, want := range map[string]time.Duration{"192.0.2.1": time.Hour, "192.0.3.1": 0, "198.51.100.1": 0, "2001:db8::1": Forever, "": 0} {
		parsed, _ := netip.ParseAddr(addr)
		if got := x.wait(parsed, func() time.Time { return now }); got != want {
			t.Errorf("%q waits %v, want %v", addr, got, want)
		}
	}
}
