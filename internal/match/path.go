package match

import (
	"bytes"
	"math/bits"
	"strings"
)

// A reading is one way in which servers and frameworks take a path: a set of
// departures from "decode, clean and fold".
type reading uint8

const (
	keepDots    reading = 1 << iota // ".." is a segment like any other
	backslashes                     // \ separates segments
	dropParams                      // "a;b" is "a"
	dropIndex                       // "/index.php/a" is "/a"
	trimmed                         // the path ends at NUL, and segments lose their padding
	rawSlashes                      // %2F separates nothing
	cutFragment                     // the path ends at a raw #
)

// A long path with many readings is made to waste time. It is taken to match
// every path instead of being read in each way.
const (
	longPath      = 1024
	fewDepartures = 3
)

// CleanPath returns what Request.Path gives for this path as it stands in a URL.
func CleanPath(rawPath string) string {
	var b pathBuffer
	return orRoot(string(b.read(string(appendUnescaped(nil, rawPath, false)), "", 0)))
}

// Path returns the path decoded and cleaned, in lower case and without a
// trailing slash.
func (q *Request) Path() string {
	path := q.r.URL.Path
	if clean := q.path.read(path, "", 0); string(clean) != path {
		path = string(clean)
	}
	return orRoot(path)
}

func orRoot(path string) string {
	if path == "" {
		return "/"
	}
	return path
}

// findPlaces collects the places that any reading of the path leads to.
func (q *Request) findPlaces() {
	path, raw := q.r.URL.Path, q.r.URL.RawPath
	if raw == "" && isPlainPath(path) {
		q.path.clean = append(q.path.clean[:0], strings.TrimSuffix(path, "/")...)
		q.places = q.set.root.find(q.places, q.path.clean, q.path.clean)
		return
	}
	possible := q.path.readings(path, raw)
	if len(path) > longPath && bits.OnesCount8(uint8(possible)) > fewDepartures {
		q.places = append(q.places, q.set.places...)
		return
	}
	for how := possible; ; how = (how - 1) & possible { // every subset
		clean := q.path.read(path, raw, how)
		q.places = q.set.root.find(q.places, clean, clean)
		if how == 0 {
			return
		}
	}
}

// isPlainPath reports whether path is already clean and has no other reading.
func isPlainPath(path string) bool {
	if path == "" || path[0] != '/' {
		return false
	}
	for i := 1; i < len(path); i++ {
		c := path[i]
		if plainBytes[c] {
			continue
		}
		if c != '/' && c != '.' || path[i-1] == '/' || c == '.' && strings.HasSuffix(path[:i], "/index") {
			return false
		}
	}
	return true
}

// A pathBuffer is scratch space. What its methods return is valid until the next call.
type pathBuffer struct{ decoded, folded, clean []byte }

// readings returns the departures that could make a difference to this path.
func (b *pathBuffer) readings(path, raw string) reading {
	b.decoded = append(b.decoded[:0], path...)
	b.folded = appendFolded(b.folded[:0], b.decoded)
	var possible reading
	add := func(how reading, applies bool) {
		if applies {
			possible |= how
		}
	}
	add(keepDots, strings.Contains(path, "/.") || strings.Contains(path, `\.`))
	add(backslashes, strings.Contains(path, `\`))
	add(dropParams, strings.Contains(path, ";"))
	add(dropIndex, bytes.Contains(b.folded, []byte(indexScript)))
	add(trimmed, strings.ContainsFunc(path, isPadding))
	add(rawSlashes, strings.Contains(raw, "%2f") || strings.Contains(raw, "%2F"))
	add(cutFragment, strings.Contains(raw, "#"))
	return possible
}

// read returns one reading of a path, as "/a/b", or empty for the root.
func (b *pathBuffer) read(path, raw string, how reading) []byte {
	b.decode(path, raw, how)
	if end := bytes.IndexByte(b.decoded, 0); end >= 0 && how&trimmed != 0 {
		b.decoded = b.decoded[:end]
	}
	b.folded = appendFolded(b.folded[:0], b.decoded)
	b.clean = b.clean[:0]
	start := 0
	for i, c := range b.folded {
		if c == '/' || c == '\\' && how&backslashes != 0 {
			b.addSegment(b.folded[start:i], how)
			start = i + 1
		}
	}
	b.addSegment(b.folded[start:], how)
	return b.clean
}

func (b *pathBuffer) decode(path, raw string, how reading) {
	if how&cutFragment != 0 {
		raw, _, _ = strings.Cut(raw, "#")
	}
	b.decoded = b.decoded[:0]
	switch {
	case how&rawSlashes != 0:
		for segment := range strings.SplitSeq(raw, "/") {
			start := len(b.decoded) + 1
			b.decoded = appendUnescaped(append(b.decoded, '/'), segment, false)
			for i := start; i < len(b.decoded); i++ {
				if b.decoded[i] == '/' {
					b.decoded[i] = 0xFF // only a wildcard matches this
				}
			}
		}
	case how&cutFragment != 0:
		b.decoded = appendUnescaped(b.decoded, raw, false)
	default:
		b.decoded = append(b.decoded, path...)
	}
}

func (b *pathBuffer) addSegment(segment []byte, how reading) {
	if how&dropParams != 0 {
		segment, _, _ = bytes.Cut(segment, []byte(";"))
	}
	if how&trimmed != 0 {
		segment = bytes.TrimFunc(segment, isPadding)
	}
	switch {
	case len(segment) == 0, how&keepDots == 0 && string(segment) == ".", how&dropIndex != 0 && string(segment) == indexScript:
	case how&keepDots == 0 && string(segment) == "..":
		b.clean = b.clean[:max(0, bytes.LastIndexByte(b.clean, '/'))]
	default:
		b.clean = append(append(b.clean, '/'), segment...)
	}
}
