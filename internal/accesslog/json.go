package accesslog

import (
	"encoding/json"
	"strings"
)

// A cursor walks through JSON without copying it or checking what it skips,
// which makes it several times as fast as decoding. After a failure every call
// does nothing.
type cursor struct {
	rest   string
	failed bool
}

func (j *cursor) fail() { j.rest, j.failed = "", true }

// accept moves past c, if that comes next.
func (j *cursor) accept(c byte) bool {
	for j.rest != "" && j.rest[0] <= ' ' {
		j.rest = j.rest[1:]
	}
	if j.rest == "" || j.rest[0] != c {
		return false
	}
	j.rest = j.rest[1:]
	return true
}

func (j *cursor) expect(c byte) {
	if !j.accept(c) {
		j.fail()
	}
}

// object calls member for each name; member must move past the value.
func (j *cursor) object(member func(name string)) {
	j.list('{', '}', func() {
		name := j.scalar()
		j.expect(':')
		member(name)
	})
}

// array calls element for each element; element must move past it.
func (j *cursor) array(element func()) { j.list('[', ']', element) }

func (j *cursor) list(opening, closing byte, item func()) {
	if !j.accept(opening) {
		j.skip() // null, usually
		return
	}
	if j.accept(closing) {
		return
	}
	for more := true; more; more = j.accept(',') {
		item()
	}
	j.expect(closing)
}

// scalar returns a string's value, or the text of a number or a keyword.
func (j *cursor) scalar() string {
	if !j.accept('"') {
		end := strings.IndexAny(j.rest, ",]} ")
		if end <= 0 || j.rest[0] == '{' || j.rest[0] == '[' {
			j.fail()
			return ""
		}
		text := j.rest[:end]
		j.rest = j.rest[end:]
		return text
	}
	text := j.restOfString()
	if !strings.Contains(text, `\`) {
		return text
	}
	var value string
	if json.Unmarshal([]byte(`"`+text+`"`), &value) != nil {
		j.fail()
	}
	return value
}

func (j *cursor) restOfString() string {
	text, rest, closed := cutQuoted(j.rest)
	if j.rest = rest; !closed {
		j.fail()
	}
	return text
}

// skip moves past one value, however deeply it nests.
func (j *cursor) skip() {
	for depth := 0; j.rest != ""; {
		c := j.rest[0]
		if depth == 0 && (c == ',' || c == '}' || c == ']') {
			return
		}
		j.rest = j.rest[1:]
		switch c {
		case '"':
			j.restOfString()
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	j.fail()
}
