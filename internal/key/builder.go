package key

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/slowmode/slowmode/internal/match"
)

const (
	maxKeys        = 8
	defaultMinText = 20
)

// ErrTooMany refuses a request that would have more than 8 keys under one rule.
var ErrTooMany = fmt.Errorf("the request holds more than %d different values for what a limit counts by", maxKeys)

// A value stands in a key as itself. Anything else starts with marker and a
// tag, and so does a value that starts with marker: no value can pass for an
// address.
const (
	marker     = 0xff
	tagAddress = 'a' // the part is missing
	tagDigest  = 'd' // a field too long to keep
	tagEscaped = 'e'
)

// Builder makes the keys of one rule. It is safe for concurrent use.
type Builder struct {
	Parts      []Part // none means ip
	MinText    int    // 0 means 20
	IPv6Prefix int    // 0 means 64
}

// Source is what a request's keys are made from.
type Source struct {
	Request *http.Request
	Addr    netip.Addr
	Name    string // stands for the client if Addr is invalid; "" means a unix peer
	User    string // "" if unknown
	Form    interface {
		Field(name string) []string
		Path() string
	}
}

var onlyIP = []Part{{Kind: IP}}

func (b *Builder) parts() []Part {
	if len(b.Parts) == 0 {
		return onlyIP
	}
	return b.Parts
}

// FromRequest replaces keys with the request's: one for each combination of
// its parts' values. No key means that there is no text, and the rule is skipped.
func (b *Builder) FromRequest(keys *List, src *Source) error {
	keys.Reset()
	parts := b.parts()
	if len(parts) == 1 && parts[0].Kind == IP { // the usual rule, without the copying
		keys.keys = b.appendClient(keys.keys, IP, src)
		keys.endKey()
		return nil
	}
	for i, part := range parts {
		if !b.gather(keys, i, part, src) {
			return ErrTooMany
		}
	}
	return b.combine(keys, src)
}

// gather adds the values of one part, and reports whether they are few enough.
func (b *Builder) gather(l *List, i int, part Part, src *Source) bool {
	add := func(v string) bool {
		b.add(l, i, v, src)
		return len(l.valuesOf(i)) <= maxKeys
	}
	switch part.Kind {
	case IP, Network:
		start := len(l.content)
		l.content = b.appendClient(l.content, part.Kind, src)
		l.endValue(i, start, 0)
	case User:
		add(src.User)
	case Path:
		add(src.Form.Path())
	case Field, Text:
		for _, v := range src.Form.Field(part.Name) {
			if !add(v) {
				break
			}
		}
	case Header:
		EachHeader(src.Request, part.Name, add)
	case Cookie:
		EachCookie(src.Request, part.Name, add)
	case All:
	}
	found := len(l.valuesOf(i))
	if found == 0 {
		add("")
	}
	return found <= maxKeys
}

// FromValues replaces keys with the key that a request with these values
// would have, one value for each part; "all" needs none. Without an address,
// a short text stands alone, and all empty values count together.
func (b *Builder) FromValues(keys *List, values []string) error {
	keys.Reset()
	parts := b.parts()
	needed := 0
	for _, part := range parts {
		if part.Kind != All {
			needed++
		}
	}
	forEveryPart := len(values) == len(parts)
	if !forEveryPart && needed > 0 && len(values) != needed {
		return fmt.Errorf("the rule counts by %v, so its key takes %d value(s) in that order, not %d", parts, needed, len(values))
	}
	for i, part := range parts {
		v := ""
		if part.Kind != All || forEveryPart {
			v, values = values[0], values[1:]
		}
		b.addGiven(keys, i, v)
	}
	return b.combine(keys, nil)
}

// addGiven adds a value that is not yet in the form in which a request gives it.
func (b *Builder) addGiven(l *List, i int, v string) {
	switch kind := b.parts()[i].Kind; kind {
	case IP, Network:
		if addr, ok := b.parseGiven(kind, v); ok {
			start := len(l.content)
			l.content = b.appendClient(l.content, kind, &Source{Addr: addr})
			l.endValue(i, start, 0)
			return
		}
	case Path:
		v = match.CleanPath(v)
	case Header:
		v = strings.TrimSpace(v)
	case Cookie:
		v = decodeCookie(v)
	case All:
		v = ""
	case User, Field, Text:
	}
	b.add(l, i, v, nil)
}

// parseGiven reads an address, or an IPv6 client's prefix as the panel shows it.
func (b *Builder) parseGiven(kind Kind, v string) (netip.Addr, bool) {
	if !strings.Contains(v, "/") {
		return ParseAddr(v)
	}
	prefix, err := ParseRange(v)
	addr := prefix.Addr()
	return addr, err == nil && addr.Is6() && prefix.Bits() >= b.around(kind, addr).Bits()
}

// Verbatim reports, cheaply, that the key for this one value is the value's
// own bytes. False only means that FromValues must be asked.
func (b *Builder) Verbatim(value string) bool {
	parts := b.parts()
	if len(parts) != 1 || value == "" || value[0] == marker {
		return false
	}
	if parts[0].Kind != IP {
		return parts[0].Kind == User
	}
	// Dotted IPv4 has one spelling. Every other has a colon, a bracket or padding.
	first, last := value[0], value[len(value)-1]
	return first > ' ' && first <= '~' && first != '[' && last > ' ' && last <= '~' && strings.IndexByte(value, ':') < 0
}

// add adds v as a value of part i. An empty value is a missing one, even
// beside others: it may be the one that the app reads. src may be nil.
func (b *Builder) add(l *List, i int, v string, src *Source) {
	start, chars := len(l.content), 0
	switch f := &l.folder; b.parts()[i].Kind {
	case Text:
		f.fold(textAlphabet, v)
		l.content, chars = f.sum(l.content), f.chars
	case Field:
		if f.fold(fieldAlphabet, trimField(v)); f.long || len(f.composed) >= chunkSize/2 {
			l.content = f.sum(append(l.content, marker, tagDigest))
		} else {
			l.content = appendValue(l.content, f.composed)
		}
	case All:
		l.content = append(l.content, '*')
	default:
		l.content = appendValue(l.content, v)
	}
	if len(l.content) == start {
		l.content = append(l.content, marker, tagAddress)
		if src != nil {
			l.content = b.appendClient(l.content, IP, src)
		}
	}
	l.endValue(i, start, chars)
}

func appendValue[T string | []byte](dst []byte, v T) []byte {
	if len(v) > 0 && v[0] == marker {
		dst = append(dst, marker, tagEscaped)
	}
	return append(dst, v...)
}

func (b *Builder) around(kind Kind, addr netip.Addr) netip.Prefix {
	if kind == Network {
		return network(addr, b.IPv6Prefix)
	}
	return Group(addr, b.IPv6Prefix)
}

func (b *Builder) appendClient(dst []byte, kind Kind, src *Source) []byte {
	switch addr := src.Addr; {
	case kind == IP && addr.Is4():
		return addr.AppendTo(dst)
	case addr.IsValid():
		return b.around(kind, addr).AppendTo(dst)
	}
	return append(dst, cmp.Or(src.Name, unixPeer)...)
}

// combine makes a key of each combination of values. In a list, each value
// follows its length. src may be nil.
func (b *Builder) combine(l *List, src *Source) error {
	parts := b.parts()
	combinations := 1
	for i := range parts {
		if combinations *= len(l.valuesOf(i)); combinations > maxKeys {
			return ErrTooMany
		}
	}
	for n := range combinations {
		start := len(l.keys)
		chars, hasText, hasIP := 0, false, false
		for i, part := range parts {
			values := l.valuesOf(i)
			v := values[n%len(values)]
			n /= len(values)
			if len(parts) > 1 {
				l.keys = binary.AppendUvarint(l.keys, uint64(v.end-v.start))
			}
			l.keys = append(l.keys, l.bytes(v)...)
			chars, hasText, hasIP = chars+v.chars, hasText || part.Kind == Text, hasIP || part.Kind == IP
		}
		if hasText && chars == 0 {
			l.keys = l.keys[:start]
			continue
		}
		if hasText && chars < cmp.Or(b.MinText, defaultMinText) && !hasIP && src != nil {
			l.keys = b.appendClient(l.keys, IP, src)
		}
		l.endKey()
	}
	return nil
}
