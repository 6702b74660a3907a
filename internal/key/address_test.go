package key

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseAddr(t *testing.T) {
	for want, spellings := range map[string][]string{
		"192.0.2.1": {
			"192.0.2.1", " 192.0.2.1 ", "192.0.2.1:1000", "[192.0.2.1]", "192.0.2.1:_hidden",
			"::ffff:192.0.2.1", "[::FFFF:c000:201]:80",
			"64:ff9b::192.0.2.1", "2002:c000:201::1", "2001:0:4136:e378:8000:63bf:3fff:fdfe",
		},
		"2001:db8::1":   {"2001:DB8:0::1", "[2001:db8::1]", "[2001:db8::1]:80", "2001:db8::1%eth0", "[2001:db8::1%25eth0]:80"},
		"2002:a00:1::1": {"2002:a00:1::1"}, // claims to be 10.0.0.1
		"invalid IP":    {"", "@", "unknown", "_hidden", "[::1", "[::1]x", "192.0.2.256", "192.0.2.1:http", "example.org:80"},
	} {
		for _, text := range spellings {
			if got, ok := ParseAddr(text); got.String() != want || ok != got.IsValid() {
				t.Errorf("ParseAddr(%q) = %v, %v; want %s", text, got, ok, want)
			}
		}
	}
}

func TestParseRange(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7":            "192.0.2.7/32",
		" 10.1.2.3/8 ":         "10.0.0.0/8",
		"::ffff:10.0.0.0/104":  "10.0.0.0/8",
		"2001:DB8::1/32":       "2001:db8::/32",
		"[::1]":                "::1/128",
		"2002:c000:201:1::/64": "192.0.2.1/32",
		"2002::/16":            "2002::/16",
	} {
		if got, err := ParseRange(text); err != nil || got.String() != want {
			t.Errorf("ParseRange(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "localhost", "10.0.0.0/33", "10.0.0.*", "fe80::%eth0/10"} {
		if _, err := ParseRange(text); err == nil || !strings.Contains(err.Error(), "10.0.0.0/8") {
			t.Errorf("ParseRange(%q): error %v gives no example", text, err)
		}
	}
}

func TestParseProxies(t *testing.T) {
	trusted, unix, errs := ParseProxies([]string{"10.0.0.0/8", "nginx", "Unix"})
	if len(trusted) != 1 || !unix || len(errs) != 1 || errs[1] == nil {
		t.Errorf("got %v, %v, %v", trusted, unix, errs)
	}
}

func TestRangesAgreeWithAScan(t *testing.T) {
	address := rapid.Custom(func(t *rapid.T) netip.Addr {
		first := rapid.Byte().Draw(t, "first")
		if rapid.Bool().Draw(t, "v6") {
			return netip.AddrFrom16([16]byte{first})
		}
		return netip.AddrFrom4([4]byte{first})
	})
	prefix := rapid.Custom(func(t *rapid.T) netip.Prefix {
		return netip.PrefixFrom(address.Draw(t, "address"), rapid.IntRange(0, 8).Draw(t, "bits"))
	})
	rapid.Check(t, func(t *rapid.T) {
		prefixes, addr := rapid.SliceOf(prefix).Draw(t, "prefixes"), address.Draw(t, "probe")
		want := slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(addr) })
		if got := NewRanges(prefixes).Contains(addr); got != want {
			t.Fatalf("Contains = %v, want %v", got, want)
		}
	})
}

func resolver(header string) *Resolver {
	trusted, unix, _ := ParseProxies([]string{"10.0.0.0/8", "203.0.113.5", "unix"})
	return NewResolver(trusted, unix, header)
}

func TestResolve(t *testing.T) {
	const proxy = "10.0.0.1:4000"
	direct := func(addr string, shared bool) Client { return Client{Addr: netip.MustParseAddr(addr), Shared: shared} }
	behind := func(addr string, shared bool) Client {
		return Client{Addr: netip.MustParseAddr(addr), Trusted: true, Shared: shared}
	}
	visitor := behind("192.0.2.1", false)
	for _, c := range []struct {
		name, peer, header string
		lines              []string
		want               Client
	}{
		{"untrusted peer", "198.51.100.1:1", "", []string{"192.0.2.1"}, direct("198.51.100.1", false)},
		{"untrusted loopback", "127.0.0.1:1", "", []string{"192.0.2.1"}, direct("127.0.0.1", true)},
		{"tunnel that names a proxy", "[2002:cb00:7105::]:1", "", []string{"192.0.2.1"}, direct("203.0.113.5", false)},
		{"mapped proxy", "[::ffff:10.0.0.1]:1", "", []string{"192.0.2.1"}, visitor},
		{"port", proxy, "", []string{"192.0.2.1:2000"}, visitor},
		{"invented left part", proxy, "", []string{`"1.1.1.1, 192.0.2.1 , 10.0.0.2,`}, visitor},
		{"last line", proxy, "", []string{"1.1.1.1", "192.0.2.1", "10.0.0.2"}, visitor},
		{"huge left part", proxy, "", []string{strings.Repeat("x", 1<<20) + ",192.0.2.1"}, visitor},
		{"only proxies", proxy, "", []string{"10.0.0.3, 10.0.0.2"}, behind("10.0.0.3", false)},
		{"no header", proxy, "", nil, behind("10.0.0.1", true)},
		{"junk hides the rest", proxy, "", []string{"1.1.1.1, unknown, 10.0.0.2"}, behind("10.0.0.2", true)},
		{"endless hops", proxy, "", []string{"1.1.1.1" + strings.Repeat(",10.0.0.2", 1000)}, behind("10.0.0.2", true)},
		{"unix", "@", "", []string{"192.0.2.1"}, visitor},
		{"unix, nobody named", "", "", nil, Client{Trusted: true, Shared: true}},
		{"other header", proxy, "cf-connecting-ip", []string{"192.0.2.1"}, visitor},
		{"Forwarded", proxy, "forwarded", []string{`for=1.1.1.1, proto=https; For="192.0.2.1:80";by=_a, for=10.0.0.2`}, visitor},
		{"Forwarded IPv6", proxy, "Forwarded", []string{`for="[2001:db8::1]:80"`}, behind("2001:db8::1", false)},
		{"Forwarded, open quote", proxy, "Forwarded", []string{`for="1.1.1.1, for=192.0.2.1`}, visitor},
		{"Forwarded, quoted host", proxy, "Forwarded", []string{`for=192.0.2.1;host="a\",for=1.1.1.1;for=1.1.1.1"`}, visitor},
		{"Forwarded, hidden", proxy, "Forwarded", []string{`for=1.1.1.1, for=_hidden`}, behind("10.0.0.1", true)},
	} {
		v := resolver(c.header)
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": {"9.9.9.9"}}}
		r.Header[v.header] = c.lines
		if got := v.Resolve(r); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

// Whatever a client writes, the hop that the proxy appends decides.
func FuzzResolve(f *testing.F) {
	f.Add(`for="1.1.1.1`)
	f.Add(`1.1.1.1, "\`)
	f.Fuzz(func(t *testing.T, sent string) {
		for header, hop := range map[string]string{"X-Forwarded-For": ", 192.0.2.1", "Forwarded": `, for="192.0.2.1:80"`} {
			r := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{header: {sent}}}
			if got := resolver(header).Resolve(r); !got.Addr.IsValid() {
				t.Errorf("%s: no address", header)
			}
			r.Header.Set(header, sent+hop)
			if got := resolver(header).Resolve(r).Addr.String(); got != "192.0.2.1" {
				t.Errorf("%s: got %s", header, got)
			}
		}
	})
}

func BenchmarkResolve(b *testing.B) {
	for name, peer := range map[string]string{"direct": "198.51.100.17:41234", "proxied": "10.0.0.1:41234"} {
		b.Run(name, func(b *testing.B) {
			v := NewResolver(nil, false, "")
			if name == "proxied" {
				v = resolver("")
			}
			r := &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"192.0.2.1"}}}
			b.ReportAllocs()
			for b.Loop() {
				v.Resolve(r)
			}
		})
	}
}

func BenchmarkRanges(b *testing.B) {
	var prefixes []netip.Prefix
	for i := range 20_000 {
		prefixes = append(prefixes, netip.PrefixFrom(netip.AddrFrom4([4]byte{100, byte(i >> 8), byte(i), 1}), 32))
	}
	ranges, addr := NewRanges(prefixes), netip.MustParseAddr("100.40.3.2")
	for b.Loop() {
		ranges.Contains(addr)
	}
}
