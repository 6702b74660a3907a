package match

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"unicode"
	"unicode/utf8"
)

// plainBytes marks the bytes that no decoding, folding or trimming changes,
// in a path segment, a name or a value. Most requests hold nothing else.
var plainBytes = func() (plain [256]bool) {
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyz0123456789_-") {
		plain[c] = true
	}
	return plain
}()

// plainPrefix returns how many bytes at the start of text are plain.
func plainPrefix(text string) int {
	for i := range len(text) {
		if !plainBytes[text[i]] {
			return i
		}
	}
	return len(text)
}

// Unescape decodes a form value. A stray % is ordinary text.
func Unescape(text string) string {
	for i := range len(text) {
		if text[i] == '%' || text[i] == '+' {
			return string(appendUnescaped(make([]byte, 0, 64), text, true))
		}
	}
	return text
}

func appendUnescaped[T string | []byte](dst []byte, text T, plusIsSpace bool) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' && plusIsSpace {
			c = ' '
		} else if c == '%' && i+2 < len(text) {
			if high, low := hexDigit(text[i+1]), hexDigit(text[i+2]); high >= 0 && low >= 0 {
				c = byte(high<<4 | low)
				i += 2
			}
		}
		dst = append(dst, c)
	}
	return dst
}

// hexDigit returns the value of c, or -1.
func hexDigit(c byte) rune {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return rune(c - '0')
	case 'a' <= lower && lower <= 'f':
		return rune(lower-'a') + 10
	}
	return -1
}

// appendFolded appends text without letter case. Bytes that are not UTF-8 stay.
func appendFolded(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		c := text[i]
		if c >= utf8.RuneSelf {
			if r, size := utf8.DecodeRune(text[i:]); size > 1 {
				dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
				i += size
				continue
			}
		} else if 'A' <= c && c <= 'Z' {
			c |= 0x20
		}
		dst = append(dst, c)
		i++
	}
	return dst
}

// isPadding covers what the trim functions of PHP, Java, JavaScript and Go remove.
func isPadding(r rune) bool {
	return r <= ' ' || r >= utf8.RuneSelf && (unicode.IsSpace(r) || r == '\uFEFF')
}

// A clip gathers a name or a value of any length in bounded memory. Padding
// cannot push the text out of it: text is cut only once it fills half the limit.
type clip struct {
	limit int
	text  []byte
	cut   bool      // text is only the start
	rest  hash.Hash // of what was cut off
}

func (c *clip) reset() { c.text, c.cut, c.rest = c.text[:0], false, nil }

func (c *clip) add(p []byte) {
	for len(p) > 0 && !c.cut {
		if len(c.text) == c.limit {
			c.squeeze()
			c.cut = len(c.text) > c.limit/2
			continue
		}
		n := min(len(p), c.limit-len(c.text))
		c.text, p = append(c.text, p[:n]...), p[n:]
	}
	if len(p) > 0 {
		if c.rest == nil {
			c.rest = sha256.New()
		}
		c.rest.Write(p)
	}
}

// Write lets a part of a multipart body be copied into c.
func (c *clip) Write(p []byte) (int, error) {
	c.add(p)
	return len(p), nil
}

// squeeze drops the padding at the start, and all but one character of the
// padding at the end, which may yet turn out to be inside the text.
func (c *clip) squeeze() {
	whole := len(c.text) - 1
	for whole > len(c.text)-utf8.UTFMax && !utf8.RuneStart(c.text[whole]) {
		whole--
	}
	text, last := bytes.TrimLeftFunc(c.text[:whole], isPadding), c.text[whole:]
	end := len(bytes.TrimRightFunc(text, isPadding))
	_, size := utf8.DecodeRune(text[end:])
	c.text = append(append(c.text[:0], text[:end+size]...), last...)
}

// whole returns the text with a digest in place of what was cut off, so that
// long texts are equal only if they were sent equal.
func (c *clip) whole() []byte {
	if c.rest != nil {
		c.text, c.rest = hex.AppendEncode(c.text, c.rest.Sum(nil)), nil
	}
	return c.text
}
