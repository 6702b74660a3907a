// Package key says whom a request counts against: it finds the client's
// address, and builds a rule's keys from the parts that the rule names.
package key

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const (
	defaultIPv6Prefix = 64
	networkBits4      = 24
	networkBits6      = 48
)

// ParseAddr reads an address as proxies write it: bare, with a port, in
// brackets, with a zone. IPv4 inside IPv6 comes back as that IPv4.
func ParseAddr(text string) (netip.Addr, bool) {
	addr, ok := parseHost(strings.TrimSpace(text))
	return untunnel(addr), ok
}

// parseHost is ParseAddr, but leaves tunnel addresses as they are: the IPv4
// in one is good enough to count by, not to trust.
func parseHost(text string) (netip.Addr, bool) {
	if strings.HasPrefix(text, "[") {
		host, rest, closed := strings.Cut(text[1:], "]")
		if !closed || rest != "" && rest[0] != ':' {
			return netip.Addr{}, false
		}
		text = host
	} else if host, port, ok := strings.Cut(text, ":"); ok && isPort(port) {
		text = host
	}
	addr, err := netip.ParseAddr(text)
	if addr.Is6() {
		addr = addr.WithZone("").Unmap()
	}
	return addr, err == nil
}

// isPort accepts a number, or a port hidden as in RFC 7239 ("_abc").
func isPort(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return text[0] == '_'
		}
	}
	return text != ""
}

// tunnels are the IPv6 ranges whose addresses carry their user's IPv4.
var tunnels = []struct {
	prefix netip.Prefix
	offset int  // of the IPv4, in bytes
	mask   byte // Teredo inverts it
}{
	{netip.MustParsePrefix("64:ff9b::/96"), 12, 0}, // NAT64
	{netip.MustParsePrefix("2002::/16"), 2, 0},     // 6to4
	{netip.MustParsePrefix("2001::/32"), 12, 0xff}, // Teredo
}

// embedded returns the IPv4 that a tunnel address carries, and the length of
// the prefix that fixes it. No tunnel leads to a private address, so one that
// claims to is not believed: it could pass for an exempt one.
func embedded(addr netip.Addr) (v4 netip.Addr, bits int, ok bool) {
	for _, t := range tunnels {
		if t.prefix.Contains(addr) {
			all := addr.As16()
			b := all[t.offset:]
			v4 = netip.AddrFrom4([4]byte{b[0] ^ t.mask, b[1] ^ t.mask, b[2] ^ t.mask, b[3] ^ t.mask})
			return v4, (t.offset + 4) * 8, v4.IsGlobalUnicast() && !v4.IsPrivate()
		}
	}
	return netip.Addr{}, 0, false
}

func untunnel(addr netip.Addr) netip.Addr {
	if addr.Is6() {
		if v4, _, ok := embedded(addr); ok {
			return v4
		}
	}
	return addr
}

// ParseRange reads an address or a CIDR range, in the form that contains the
// addresses which ParseAddr and Resolve return.
func ParseRange(text string) (netip.Prefix, error) {
	prefix, err := parsePrefix(text)
	if v4, bits, ok := embedded(prefix.Addr()); ok && prefix.Bits() >= bits {
		return netip.PrefixFrom(v4, v4.BitLen()), nil
	}
	return prefix, err
}

func parsePrefix(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if addr, ok := parseHost(text); ok && !strings.Contains(text, "/") {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an address or a range; write it like 192.0.2.7, 10.0.0.0/8 or 2001:db8::/32", text)
	}
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), nil
}

// Group returns the addresses that count as one client with addr: an IPv4
// address alone, an IPv6 address with its prefix (0 means 64).
func Group(addr netip.Addr, ipv6Prefix int) netip.Prefix {
	if !addr.Is6() {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	if ipv6Prefix == 0 {
		ipv6Prefix = defaultIPv6Prefix
	}
	return netip.PrefixFrom(addr, ipv6Prefix).Masked()
}

// network returns the /24 or /48 around addr, and never less than its Group.
func network(addr netip.Addr, ipv6Prefix int) netip.Prefix {
	bits := networkBits4
	if addr.Is6() {
		bits = min(networkBits6, Group(addr, ipv6Prefix).Bits())
	}
	return netip.PrefixFrom(addr, bits).Masked()
}

// Ranges is an immutable set of addresses. The zero value is empty.
type Ranges struct {
	sorted []netip.Prefix // disjoint
}

// NewRanges returns the union of the prefixes.
func NewRanges(prefixes []netip.Prefix) Ranges {
	all := make([]netip.Prefix, 0, len(prefixes))
	for _, p := range prefixes {
		if p.IsValid() {
			all = append(all, p.Masked())
		}
	}
	// A prefix sorts ahead of those inside it, which add nothing.
	slices.SortFunc(all, netip.Prefix.Compare)
	outer := all[:0]
	for _, p := range all {
		if len(outer) == 0 || !outer[len(outer)-1].Contains(p.Addr()) {
			outer = append(outer, p)
		}
	}
	return Ranges{outer}
}

// Empty reports whether the set holds no address.
func (r Ranges) Empty() bool { return len(r.sorted) == 0 }

// Contains reports whether addr is in the set, in logarithmic time.
func (r Ranges) Contains(addr netip.Addr) bool {
	return !r.Empty() && r.search(addr)
}

func (r Ranges) search(addr netip.Addr) bool {
	i, found := slices.BinarySearchFunc(r.sorted, addr, func(p netip.Prefix, a netip.Addr) int {
		return p.Addr().Compare(a)
	})
	return found || i > 0 && r.sorted[i-1].Contains(addr)
}
