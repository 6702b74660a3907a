package match

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 512

var errDeep = badBody("the JSON body is nested more than %d levels deep", maxDepth)

type jsonState uint8

const (
	betweenTokens jsonState = iota
	inString
	inEscape  // after a backslash
	inUnicode // among the digits of \uXXXX
	inWord    // a number, true, or any other unquoted text
	inSlash
	inLineComment
	inBlockComment
	inCommentStar
)

// A jsonParser reads JSON in pieces of any size. Unlike encoding/json it holds
// no token that nobody asks about, however long. It takes all that lenient
// parsers do (comments, single quotes, bare keys, NaN, stray commas), and is
// done, without complaint, at the first byte that none of them would.
type jsonParser struct {
	b       *body
	charset jsonCharset
	done    bool
	started bool // an object or an array has opened

	state  jsonState
	stack  []jsonLevel
	path   []byte // the canonical name of the current value
	field  *field // of that name; nil if nobody asks
	atName bool   // the next token names a member

	name, value clip
	token       *clip // where the current token goes; nil if nowhere
	quote       byte
	digits      int  // of \uXXXX, read so far
	code        rune // their value
	surrogate   rune // the first half of a pair, or 0
	scratch     [utf8.UTFMax]byte
}

type jsonLevel struct {
	object  bool
	pathLen int
	field   *field
}

func (p *jsonParser) start(b *body) {
	p.b, p.name.limit, p.value.limit = b, maxName, maxValue
}

// isDocument reports whether the body has been JSON so far.
func (p *jsonParser) isDocument() bool { return p.started && !p.done }

func (p *jsonParser) write(data []byte) {
	if !p.done {
		p.parse(p.charset.toUTF8(data))
	}
}

// finish takes the last value of a document that breaks off.
func (p *jsonParser) finish() {
	if !p.done && p.state >= inString && p.state <= inWord {
		p.endToken()
	}
}

func (p *jsonParser) parse(data []byte) {
	for len(data) > 0 && !p.done {
		used := 1
		switch c := data[0]; p.state {
		case betweenTokens:
			used = p.between(c)
		case inString:
			used = p.stringText(data)
		case inEscape:
			p.escape(c)
		case inUnicode:
			p.unicodeDigit(c)
		case inWord:
			used = p.wordText(data)
		default:
			p.comment(c)
		}
		data = data[used:]
	}
}

// between returns 0 if c starts a word, else 1.
func (p *jsonParser) between(c byte) int {
	switch {
	case c == ' ' || '\t' <= c && c <= '\r':
	case c == '{' || c == '[':
		p.push(c == '{')
	case c == '/':
		p.state = inSlash
	case len(p.stack) == 0 || c < ' ':
		p.done = true
	case c == '}' || c == ']':
		p.stack = p.stack[:len(p.stack)-1]
		p.nextItem()
	case c == ',' || c == ':':
	case c == '"' || c == '\'':
		p.quote = c
		p.startToken(inString)
	default:
		p.startToken(inWord)
		return 0
	}
	return 1
}

func (p *jsonParser) push(object bool) {
	if len(p.stack) == maxDepth {
		p.b.fail(errDeep)
		p.done = true
		return
	}
	p.started = true
	p.stack = append(p.stack, jsonLevel{object, len(p.path), p.field})
	p.atName = object
}

// nextItem returns to the name of the enclosing object or array.
func (p *jsonParser) nextItem() {
	var level jsonLevel
	if len(p.stack) > 0 {
		level = p.stack[len(p.stack)-1]
	}
	p.path, p.field, p.atName = p.path[:level.pathLen], level.field, level.object
}

func (p *jsonParser) startToken(state jsonState) {
	p.state, p.token = state, nil
	if p.atName {
		p.token = &p.name
	} else if p.field != nil {
		p.token = &p.value
	}
}

func (p *jsonParser) endToken() {
	p.endSurrogate()
	quoted := p.state != inWord
	p.state = betweenTokens
	if p.atName {
		path, f := p.b.q.enter(p.path, p.name.text, p.name.cut, inBody)
		if len(path) == 0 {
			path = append(path, 0) // what lies under an empty name is not at the top
		}
		p.path, p.field, p.atName = path, p.b.ifNeeded(f), false
		p.name.reset()
		return
	}
	if p.field != nil {
		if !quoted {
			p.respell()
		}
		p.b.take(p.field, &p.value)
	}
	p.nextItem()
}

// respell reads an unquoted value as an app that wants text would.
func (p *jsonParser) respell() {
	word := p.value.text
	switch {
	case string(word) == "true":
		p.b.q.noteValue(p.field, []byte("1"), false, inBody)
	case string(word) == "false":
		p.b.q.noteValue(p.field, []byte("0"), false, inBody)
	case string(word) == "null":
		p.value.reset()
	case bytes.ContainsAny(word, ".eE"):
		if n, err := strconv.ParseFloat(string(word), 64); err == nil && math.Abs(n) < 1<<53 && n == math.Trunc(n) {
			p.b.q.noteValue(p.field, word, false, inBody)
			p.value.text = strconv.AppendInt(word[:0], int64(n), 10)
		}
	}
}

func (p *jsonParser) add(text []byte) {
	if p.token != nil && len(text) > 0 {
		p.endSurrogate()
		p.token.add(text)
	}
}

// endSurrogate gives up on the second half of a pair.
func (p *jsonParser) endSurrogate() {
	if p.surrogate != 0 && p.token != nil {
		p.token.add(replacement)
	}
	p.surrogate = 0
}

var replacement = []byte(string(utf8.RuneError))

func (p *jsonParser) stringText(data []byte) int {
	quote := p.quote
	for i, c := range data {
		if c != quote && c != '\\' {
			continue
		}
		p.add(data[:i])
		if c == quote {
			p.endToken()
		} else {
			p.state = inEscape
		}
		return i + 1
	}
	p.add(data)
	return len(data)
}

func (p *jsonParser) escape(c byte) {
	if c == 'u' {
		p.state, p.digits, p.code = inUnicode, 0, 0
		return
	}
	if i := bytes.IndexByte([]byte("bfnrt"), c); i >= 0 {
		c = "\b\f\n\r\t"[i]
	}
	p.state, p.scratch[0] = inString, c
	p.add(p.scratch[:1])
}

func (p *jsonParser) unicodeDigit(c byte) {
	digit := hexDigit(c)
	if digit < 0 {
		p.done = true
		return
	}
	p.code = p.code<<4 | digit
	if p.digits++; p.digits < 4 {
		return
	}
	p.state = inString
	r := p.code
	if pair := utf16.DecodeRune(p.surrogate, r); pair != utf8.RuneError {
		r, p.surrogate = pair, 0
	} else if utf16.IsSurrogate(r) {
		p.endSurrogate()
		p.surrogate = r
		return
	}
	p.add(utf8.AppendRune(p.scratch[:0], r))
}

func (p *jsonParser) wordText(data []byte) int {
	for i, c := range data {
		if c <= ' ' || c == ',' || c == ':' || c == '/' || c == '"' || c|0x20 == '{' || c|0x20 == '}' {
			p.add(data[:i])
			p.endToken()
			return i
		}
	}
	p.add(data)
	return len(data)
}

func (p *jsonParser) comment(c byte) {
	switch {
	case p.state == inSlash && c == '/':
		p.state = inLineComment
	case p.state == inSlash:
		p.state, p.done = inBlockComment, c != '*'
	case p.state == inLineComment:
		if c == '\n' || c == '\r' {
			p.state = betweenTokens
		}
	case p.state == inCommentStar && c == '/':
		p.state = betweenTokens
	case c == '*':
		p.state = inCommentStar
	default:
		p.state = inBlockComment
	}
}
