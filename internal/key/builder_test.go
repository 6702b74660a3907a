package key

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

type form map[string][]string

func (f form) Field(name string) []string { return f[name] }
func (form) Path() string                 { return "/threads/7" }

func builder(tb testing.TB, by string) *Builder {
	tb.Helper()
	b := new(Builder)
	for text := range strings.FieldsSeq(by) {
		part, err := ParsePart(text)
		if err != nil {
			tb.Fatal(err)
		}
		b.Parts = append(b.Parts, part)
	}
	return b
}

func source(addr string, fields form, header http.Header) *Source {
	parsed, _ := ParseAddr(addr)
	return &Source{Request: &http.Request{Host: "Example.org", Header: header}, Addr: parsed, Form: fields}
}

func stringsOf(tb testing.TB, build func(*List) error) []string {
	tb.Helper()
	var list List
	if err := build(&list); err != nil {
		tb.Fatal(err)
	}
	var keys []string
	for i := range list.Len() {
		keys = append(keys, string(list.At(i)))
	}
	slices.Sort(keys)
	return keys
}

func requestKeys(tb testing.TB, by string, src *Source) []string {
	tb.Helper()
	return stringsOf(tb, func(l *List) error { return builder(tb, by).FromRequest(l, src) })
}

func valueKeys(tb testing.TB, by string, values ...string) []string {
	tb.Helper()
	return stringsOf(tb, func(l *List) error { return builder(tb, by).FromValues(l, values) })
}

func TestParsePart(t *testing.T) {
	if p, err := ParsePart(" Field: user.Email "); err != nil || p.String() != "field:user.Email" {
		t.Errorf("got %v, %v", p, err)
	}
	for text, want := range map[string]string{
		"address": "use ip, network", "field": "field:NAME", "text:": "text:NAME", "ip:24": "takes no name",
		"header:X Key": "name alone", "cookie:a=b": "name alone", "field:a, ip": "as a list",
	} {
		if _, err := ParsePart(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePart(%q) = %v; want %q in it", text, err, want)
		}
	}
}

func TestKeysInWords(t *testing.T) {
	const addr = "192.0.2.1"
	for _, c := range []struct {
		by   string
		src  *Source
		want []string
	}{
		{"", source(addr, nil, nil), []string{"ip 192.0.2.1"}},
		{"ip", source("2001:db8:1:2:3::4", nil, nil), []string{"ip 2001:db8:1:2::/64"}},
		{"ip", source("@", nil, nil), []string{"ip unix"}},
		{"network", source(addr, nil, nil), []string{"network 192.0.2.0/24"}},
		{"network", source("2001:db8:1:2:3::4", nil, nil), []string{"network 2001:db8:1::/48"}},
		{"user", source(addr, nil, nil), []string{"ip 192.0.2.1 (no user)"}},
		{"path all", source(addr, nil, nil), []string{`path "/threads/7" + all (one count for everybody)`}},
		{
			"field:e", source(addr, form{"e": {"A@x.org ", "ａ＠Ｘ．org", "\x00a\u200b@x.org\u3000", "Straße", "a @x.org"}}, nil),
			[]string{`field:e "a @x.org"`, `field:e "a@x.org"`, `field:e "strasse"`},
		},
		{"field:e", source(addr, form{"e": {"a", " "}}, nil), []string{`field:e "a"`, "ip 192.0.2.1 (no field:e)"}},
		{"field:e", source(addr, form{"e": {"\xffa192.0.2.1"}}, nil), []string{`field:e "\xffa192.0.2.1"`}},
		{
			"field:a field:b", source(addr, form{"a": {"1", "2"}, "b": {"x", "y"}}, nil),
			[]string{`field:a "1" + field:b "x"`, `field:a "1" + field:b "y"`, `field:a "2" + field:b "x"`, `field:a "2" + field:b "y"`},
		},
		{
			"header:x-key", source(addr, nil, http.Header{"X-Key": {"a", "A"}, "X_key": {"b", "a"}, "X-Keys": {"c"}}),
			[]string{`header:x-key "A"`, `header:x-key "a"`, `header:x-key "b"`},
		},
		{"header:host", source(addr, nil, nil), []string{`header:host "example.org"`}},
		{
			"cookie:s_id", source(addr, nil, http.Header{"Cookie": {`s_id=%61;other=z;  s.id="a"; s id=b+%`, "s[id=c; s_id[]=%4"}}),
			[]string{`cookie:s_id "%4"`, `cookie:s_id "a"`, `cookie:s_id "b+%"`, `cookie:s_id "c"`},
		},
		{"text:t ip", source(addr, form{"t": {" …!? "}}, nil), nil},
		{"text:t", source(addr, form{"t": {"", "Thanks!"}}, nil), []string{"text:t with fingerprint a6a2729cbf6b + ip 192.0.2.1 (the text is short)"}},
	} {
		got := builder(t, c.by).Describe(c.src)
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("by %s:\n got %q\nwant %q", c.by, got, c.want)
		}
	}
}

func TestValuesGiveTheRequestsKey(t *testing.T) {
	long := strings.Repeat("Long text. ", 1000)
	src := source("2001:db8::1", form{"e": {"a@x.org"}, "long": {long}, "short": {"hi"}}, http.Header{"X-Key": {"k"}, "Cookie": {"c=a%20b"}})
	src.User = "42"
	for _, c := range [][]string{
		{"ip", "[2001:DB8::2]:80"}, {"ip", "2001:DB8::/64"}, {"network", "2001:db8:0:ffff::"}, {"network", "2001:db8::/48"},
		{"user", "42"}, {"field:e", " A@X.org"}, {"field:long", strings.ToUpper(long)}, {"header:X-Key", "k"},
		{"cookie:c", "a b"}, {"cookie:c", "a%20b"}, {"text:long", long + "!"}, {"path", "/Threads//7/"},
		{"all"}, {"all", "x"}, {"all", "x", "y"}, {"user all", "42"}, {"all user", "", "42"},
		{"ip text:short", "2001:db8::1", "Hi!"},
	} {
		if got, want := valueKeys(t, c[0], c[1:]...), requestKeys(t, c[0], src); len(got) != 1 || !slices.Equal(got, want) {
			t.Errorf("by %s: values give %q, the request %q", c[0], got, want)
		}
	}
	if err := builder(t, "ip user").FromValues(new(List), []string{"42"}); err == nil || !strings.Contains(err.Error(), "[ip user]") {
		t.Errorf("one value for two parts: %v", err)
	}
}

func TestListsAreJoinedUnambiguously(t *testing.T) {
	const by = "header:a header:b"
	if slices.Equal(valueKeys(t, by, "x", "yz"), valueKeys(t, by, "xy", "z")) {
		t.Error("two lists share a key")
	}
}

func TestTooManyValues(t *testing.T) {
	src := source("192.0.2.1", form{
		"eight": strings.Split("abcdefghABC", ""), "nine": strings.Split("abcdefghi", ""), "two": {"a", "b"},
	}, nil)
	if got := requestKeys(t, "field:eight", src); len(got) != 8 {
		t.Errorf("got %d keys, want 8", len(got))
	}
	for _, by := range []string{"field:nine", "text:nine", "field:eight field:two"} {
		if err := builder(t, by).FromRequest(new(List), src); !errors.Is(err, ErrTooMany) {
			t.Errorf("by %s: got %v", by, err)
		}
	}
}

func TestUsualKeysAllocateNothing(t *testing.T) {
	src := source("2001:db8::1", form{}, nil)
	src.User = "42"
	for _, by := range []string{"ip", "network", "user", "path", "all", "ip user path"} {
		b, list := builder(t, by), new(List)
		if n := testing.AllocsPerRun(10, func() { _ = b.FromRequest(list, src) }); n != 0 {
			t.Errorf("by %s: %v allocations", by, n)
		}
	}
}

// Verbatim tells the truth, and no value has the key of a visitor without one.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{"192.0.2.1", "192.0.2.1\u00a0", "[192.0.2.1]", "192.0.2.1:1", "192.0.2.1/32", "::1", "bob", "\xffa192.0.2.1", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, by := range []string{"ip", "network", "user", "field:f", "header:h", "cookie:c", "path"} {
			got := valueKeys(t, by, value)
			if builder(t, by).Verbatim(value) && got[0] != value {
				t.Errorf("by %s: verbatim, but the key is %q", by, got)
			}
			if slices.Equal(got, requestKeys(t, "user", source("192.0.2.1", nil, nil))) {
				t.Errorf("by %s: passes for an address", by)
			}
		}
	})
}

func TestVerbatim(t *testing.T) {
	if !builder(t, "ip").Verbatim("192.0.2.1") || !builder(t, "ip").Verbatim("bob") || !builder(t, "user").Verbatim("auth0:42") {
		t.Error("a usual value is not verbatim")
	}
}

func BenchmarkFromRequest(b *testing.B) {
	src := &Source{Addr: netip.MustParseAddr("198.51.100.17"), User: "42", Form: form{"e": {"Someone@example.org"}}}
	for _, by := range []string{"ip", "user", "field:e", "ip path"} {
		b.Run(by, func(b *testing.B) {
			keys, list := builder(b, by), new(List)
			b.ReportAllocs()
			for b.Loop() {
				_ = keys.FromRequest(list, src)
			}
		})
	}
}
