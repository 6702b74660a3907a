package match

import (
	"bytes"
	"slices"
	"strings"
)

// A glob is folded text with wildcards: the literal pieces between its stars.
type glob [][]byte

// parseGlob splits before it decodes, so %2A is a real asterisk.
func parseGlob(text string, isValue bool) glob {
	var g glob
	for piece := range strings.SplitSeq(text, "*") {
		g = append(g, appendFolded(nil, appendUnescaped(nil, piece, isValue)))
	}
	if isValue {
		g[0] = bytes.TrimLeftFunc(g[0], isPadding)
		g[len(g)-1] = bytes.TrimRightFunc(g[len(g)-1], isPadding)
	}
	return g
}

func (g glob) isLiteral() bool { return len(g) == 1 }

func (g glob) isAny() bool { return len(g) == 2 && len(g[0]) == 0 && len(g[1]) == 0 }

func (g glob) equal(other glob) bool { return slices.EqualFunc(g, other, bytes.Equal) }

// matches takes each piece at its first occurrence, so it never backtracks.
func (g glob) matches(text []byte) bool {
	if g.isLiteral() {
		return bytes.Equal(text, g[0])
	}
	text, ok := bytes.CutPrefix(text, g[0])
	if !ok {
		return false
	}
	for _, piece := range g[1 : len(g)-1] {
		if _, text, ok = bytes.Cut(text, piece); !ok {
			return false
		}
	}
	return bytes.HasSuffix(text, g[len(g)-1])
}

// A pathGlob is a glob for each segment. A nil one is **.
type pathGlob []glob

func (p pathGlob) endsOpen() bool { return len(p) > 0 && p[len(p)-1] == nil }

// thenAnything returns p followed by **.
func (p pathGlob) thenAnything() pathGlob {
	if p.endsOpen() {
		return p
	}
	return append(slices.Clip(p), nil)
}

// matches compares p with a clean path. Only the latest ** is ever retried, so
// each segment is visited at most len(p) times.
func (p pathGlob) matches(path []byte) bool {
	next, retry := 0, -1
	var retryPath []byte
	for len(path) > 0 {
		segment, rest := cutSegment(path)
		switch {
		case next < len(p) && p[next] == nil:
			next++
			if next == len(p) {
				return true
			}
			retry, retryPath = next, path
		case next < len(p) && p[next].matches(segment):
			next, path = next+1, rest
		case retry >= 0:
			_, retryPath = cutSegment(retryPath)
			next, path = retry, retryPath
		default:
			return false
		}
	}
	return next == len(p) || next == len(p)-1 && p.endsOpen()
}

// cutSegment splits "/a/b" into "a" and "/b".
func cutSegment(path []byte) (segment, rest []byte) {
	end := 1
	for end < len(path) && path[end] != '/' {
		end++
	}
	return path[1:end], path[end:]
}
