package key

// List holds a rule's keys for one request, and the space to build them in.
// The zero value is ready; reusing a List saves its allocations.
type List struct {
	keys []byte
	ends []int

	values  []value // those of every part in turn
	content []byte  // the bytes of values
	folder  folder
}

// A value is one reading of one part.
type value struct {
	part       int
	start, end int // in List.content
	chars      int // for a text
}

// maxKept is the most that a List keeps of one huge request's buffers.
const maxKept = 64 << 10

// Reset empties the list.
func (l *List) Reset() {
	if cap(l.keys)+cap(l.content) > maxKept {
		l.keys, l.content = nil, nil
	}
	l.keys, l.ends, l.values, l.content = l.keys[:0], l.ends[:0], l.values[:0], l.content[:0]
}

// Len returns the number of keys.
func (l *List) Len() int { return len(l.ends) }

// At returns key i, which is valid until the list next changes.
func (l *List) At(i int) []byte {
	start := 0
	if i > 0 {
		start = l.ends[i-1]
	}
	return l.keys[start:l.ends[i]]
}

func (l *List) endKey() { l.ends = append(l.ends, len(l.keys)) }

func (l *List) bytes(v value) []byte { return l.content[v.start:v.end] }

// endValue makes content[start:] a value of the part, unless it has that value already.
func (l *List) endValue(part, start, chars int) {
	for _, v := range l.valuesOf(part) {
		if string(l.bytes(v)) == string(l.content[start:]) {
			l.content = l.content[:start]
			return
		}
	}
	l.values = append(l.values, value{part, start, len(l.content), chars})
}

func (l *List) valuesOf(part int) []value {
	start := 0
	for start < len(l.values) && l.values[start].part < part {
		start++
	}
	end := start
	for end < len(l.values) && l.values[end].part == part {
		end++
	}
	return l.values[start:end]
}
