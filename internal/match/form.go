package match

import "bytes"

// A formParser reads application/x-www-form-urlencoded in pieces of any size.
type formParser struct {
	b           *body
	name, value clip
	inValue     bool
	field       *field // whose value this is; nil if nobody asks
	escape      []byte // the end of the last piece, if it may be half an escape
	decoded     []byte
}

func newFormParser(b *body) *formParser {
	return &formParser{b: b, name: clip{limit: maxName}, value: clip{limit: maxValue}}
}

func (p *formParser) write(data []byte) {
	for {
		pair, rest, complete := bytes.Cut(data, []byte("&"))
		if !p.inValue {
			name, value, found := bytes.Cut(pair, []byte("="))
			p.decode(&p.name, name, found || complete)
			if pair = value; found {
				p.endName()
			}
		}
		if p.field != nil {
			p.decode(&p.value, pair, complete)
		}
		if !complete {
			return
		}
		p.finish()
		data = rest
	}
}

// finish ends the current pair.
func (p *formParser) finish() {
	if !p.inValue {
		p.decode(&p.name, nil, true)
		p.endName()
	}
	if p.field != nil {
		p.decode(&p.value, nil, true)
		p.b.take(p.field, &p.value)
	}
	p.inValue, p.field = false, nil
}

func (p *formParser) endName() {
	p.inValue, p.field = true, p.b.open(p.name.text, p.name.cut)
	p.name.reset()
}

// decode adds text to a name or a value, of which it may be the last piece.
func (p *formParser) decode(to *clip, text []byte, last bool) {
	if len(p.escape) > 0 {
		p.escape = append(p.escape, text...)
		text = p.escape
	}
	end := len(text)
	if !last {
		tail := max(0, end-2)
		if i := bytes.IndexByte(text[tail:], '%'); i >= 0 {
			end = tail + i
		}
	}
	if !to.cut || to == &p.value {
		p.decoded = appendUnescaped(p.decoded[:0], text[:end], true)
		to.add(p.decoded)
	}
	p.escape = append(p.escape[:0], text[end:]...)
}
