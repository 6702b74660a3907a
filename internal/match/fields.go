package match

import (
	"bytes"
	"strings"
)

// A source is a set of places in a request.
type source uint8

const (
	inHead source = 1 << iota // the URL or a header
	inBody
)

// values is what a Request keeps of a field that a key reads.
type values struct {
	list     []string
	wanted   bool       // from the body too
	overflow *BodyError // why list lacks some of the body's
}

// Field returns the values of a name in some Rule.Fields: those in the query
// and, after ReadBody, those in the body. Only rules that Matches listed have
// their fields read. The result is valid until Close.
func (q *Request) Field(name string) []string {
	if f, ok := q.set.keyFields.get(name); ok && f.slot < len(q.values) {
		return q.values[f.slot].list
	}
	return nil
}

func (q *Request) valuesOf(f *field) *values {
	for len(q.values) <= f.slot {
		if len(q.values) < cap(q.values) {
			q.values = q.values[:len(q.values)+1]
		} else {
			q.values = append(q.values, values{})
		}
	}
	return &q.values[f.slot]
}

func (q *Request) forgetValues() {
	for i := range q.values {
		list := q.values[i].list
		if clear(list); cap(list) > maxValues {
			list = nil
		}
		q.values[i] = values{list: list[:0]}
	}
	q.values = q.values[:0]
}

func (q *Request) note(f fact, from source) {
	if q.seen[f] == 0 {
		q.facts = append(q.facts, f)
	}
	q.seen[f] |= from
}

// notePresent records that f occurs, with whatever value.
func (q *Request) notePresent(f *field, from source) {
	for _, g := range f.globs {
		if g.value.isAny() {
			q.note(g.fact, from)
		}
	}
}

// noteValue records the facts that one value of f shows. A value that was cut
// is taken to match every wildcard that its start allows.
func (q *Request) noteValue(f *field, value []byte, cut bool, from source) {
	if f.literals.isEmpty() && len(f.globs) == 0 {
		return
	}
	q.folded = appendFolded(q.folded[:0], bytes.TrimFunc(value, isPadding))
	if known, ok := f.literals.getBytes(q.folded); ok {
		q.note(known, from)
	}
	for _, g := range f.globs {
		if g.value.matches(q.folded) || cut && bytes.HasPrefix(q.folded, g.value[0]) {
			q.note(g.fact, from)
		}
	}
}

// enter extends the canonical name parent by name, which may be a[b][c]. On the
// way it notes what the nesting says: do[save] also reads as do=save. It returns
// the longer name, and the field of that name if there is one.
func (q *Request) enter(parent, name []byte, cut bool, from source) ([]byte, *field) {
	if cut {
		name = append(name, ']') // a key in brackets may go on beyond the cut
	}
	base, keys := splitName(name)
	path := q.descend(parent, base, cut, from)
	for key, rest, ok := cutKey(keys); ok && len(path) <= q.set.fields.longest; key, rest, ok = cutKey(rest) {
		path = q.descend(path, key, cut, from)
	}
	f, ok := q.set.fields.getBytes(path)
	if ok {
		q.notePresent(f, from)
	}
	return path, f
}

func (q *Request) descend(parent, key []byte, cut bool, from source) []byte {
	if len(parent) > q.set.fields.longest {
		return parent // no field lies below
	}
	if len(parent) > 0 {
		if f, ok := q.set.fields.getBytes(parent); ok {
			q.notePresent(f, from)
			if len(key) > 0 {
				q.noteValue(f, key, cut, from)
			}
		}
	}
	return appendKey(parent, key)
}

// readQuery reads the query as it is, and as servers do that end it at a raw #.
func (q *Request) readQuery() {
	for query := q.r.URL.RawQuery; query != ""; {
		pair := query
		if end := strings.IndexByte(query, '&'); end >= 0 {
			pair, query = query[:end], query[end+1:]
		} else {
			query = ""
		}
		if q.readPlainPair(pair) {
			continue
		}
		pair = strings.TrimLeft(pair, "?")
		q.readPair(pair)
		if before, _, found := strings.Cut(pair, "#"); found {
			q.readPair(before)
		}
	}
}

// readPlainPair is readPair for the usual pair, which needs no decoding. It
// reports whether this was one.
func (q *Request) readPlainPair(pair string) bool {
	n := plainPrefix(pair)
	if n == len(pair) || pair[n] != '=' {
		return false
	}
	f, ok := q.set.fields.get(pair[:n])
	if !ok {
		return true
	}
	value := pair[n+1:]
	if f.slot >= 0 || len(f.globs) > 0 || plainPrefix(value) < len(value) {
		return false
	}
	if known, ok := f.literals.get(value); ok {
		q.note(known, inHead)
	}
	return true
}

func (q *Request) readPair(pair string) {
	name, value, _ := strings.Cut(pair, "=")
	q.decoded = appendUnescaped(q.decoded[:0], name, true)
	var f *field
	if q.name, f = q.enter(q.name[:0], q.decoded, false, inHead); f == nil {
		return
	}
	q.decoded = appendUnescaped(q.decoded[:0], value, true)
	q.noteValue(f, q.decoded, false, inHead)
	if f.slot >= 0 {
		if string(q.decoded) != value {
			value = string(q.decoded)
		}
		kept := q.valuesOf(f)
		kept.list = append(kept.list, value)
	}
}

// readHeaders looks at the headers once, and only when a verdict hangs on them.
func (q *Request) readHeaders() {
	if q.headersRead {
		return
	}
	q.headersRead = true
	for name, lines := range q.r.Header {
		if !q.set.headers.hasLength(len(name)) {
			continue
		}
		q.name = appendHeaderName(q.name[:0], name)
		if f, ok := q.set.headers.getBytes(q.name); ok {
			for _, line := range lines {
				q.readHeader(f, line)
			}
		}
	}
}

// readHeader reads a line whole, and as a list.
func (q *Request) readHeader(f *field, line string) {
	q.decoded = append(q.decoded[:0], line...)
	q.noteValue(f, q.decoded, false, inHead)
	for item := range bytes.SplitSeq(q.decoded, []byte(",")) {
		q.noteValue(f, item, false, inHead)
	}
}
