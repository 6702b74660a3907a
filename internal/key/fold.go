package key

import (
	"crypto/sha256"
	"hash"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// The two ways in which values are compared. Both ignore width, letter case
// and invisible characters.
var (
	fieldAlphabet = newAlphabet(invisible)
	textAlphabet  = newAlphabet(func(r rune) bool { return invisible(r) || decoration(r) })
)

func invisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) ||
		unicode.IsControl(r) && !unicode.IsSpace(r)
}

// decoration is spacing, punctuation, and the few symbols that are used as such.
func decoration(r rune) bool {
	const blankBraille = '\u2800'
	const stretchers = "\u0640\u07FA" // Arabic and N'Ko strokes that only widen a word
	return unicode.IsSpace(r) || unicode.IsPunct(r) || r == blankBraille || strings.ContainsRune("~^`|"+stretchers, r)
}

// trimField removes what an app would trim from a field's ends.
func trimField(s string) string {
	return strings.TrimFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' && (unicode.IsSpace(r) || invisible(r))
	})
}

// An alphabet says what each character folds to. Asking the Unicode tables
// is slow, so the answers are kept, in pages that are filled on first use.
type alphabet struct {
	drop  func(rune) bool
	ascii [utf8.RuneSelf]byte // 0: dropped
	pages [unicode.MaxRune/pageSize + 1]atomic.Pointer[page]
}

const pageSize = 256

type page struct {
	changed [pageSize]bool
	to      *[pageSize]string // nil if nothing on the page changes
}

func newAlphabet(drop func(rune) bool) *alphabet {
	a := &alphabet{drop: drop}
	for c := range rune(utf8.RuneSelf) {
		if !drop(c) {
			a.ascii[c] = byte(unicode.ToLower(c))
		}
	}
	return a
}

func (a *alphabet) fill(number rune) *page {
	p, caser := new(page), cases.Fold()
	for i := range rune(pageSize) {
		from := string(number*pageSize + i)
		to := norm.NFKC.String(strings.Map(func(r rune) rune {
			if a.drop(r) {
				return -1
			}
			// Folding alone swaps the two cases of Cherokee.
			return unicode.ToLower(r)
		}, norm.NFKD.String(caser.String(norm.NFKD.String(from)))))
		if to != from {
			if p.to == nil {
				p.to = new([pageSize]string)
			}
			p.changed[i], p.to[i] = true, to
		}
	}
	a.pages[number].Store(p)
	return p
}

// A folder folds one value at a time, in chunks, so that its memory does not
// grow with the value. The zero value is ready.
type folder struct {
	pending  []byte // folded, but a mark may still combine with its end
	composed []byte
	digest   hash.Hash
	chars    int
	long     bool // part of the value has gone into the digest
}

const chunkSize = 4096

// fold reads s. Afterwards composed holds the whole result unless long is set,
// chars is its length in characters, and sum gives its digest.
func (f *folder) fold(a *alphabet, s string) {
	if f.digest == nil {
		f.digest = sha256.New()
	}
	f.digest.Reset()
	f.pending, f.chars, f.long = f.pending[:0], 0, false
	if utf8.ValidString(s) {
		f.foldUnicode(a, s)
	} else {
		f.foldBytes(a, s)
	}
}

func (f *folder) sum(dst []byte) []byte {
	f.digest.Write(f.composed)
	return f.digest.Sum(dst)
}

func (f *folder) spill() {
	f.digest.Write(f.composed)
	f.long = true
}

func (f *folder) foldUnicode(a *alphabet, s string) {
	out := f.pending
	for i := 0; i < len(s); {
		if len(out) >= chunkSize {
			end := norm.NFC.LastBoundary(out)
			if end <= 0 {
				end = len(out)
			}
			f.compose(out[:end])
			f.spill()
			out = append(out[:0], out[end:]...)
		}
		if c := s[i]; c < utf8.RuneSelf {
			if c = a.ascii[c]; c != 0 {
				out = append(out, c)
			}
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if r == blackFlag {
			size = flagLength(s[i:])
		}
		p := a.pages[r/pageSize].Load()
		if p == nil {
			p = a.fill(r / pageSize)
		}
		if p.changed[r%pageSize] {
			out = append(out, p.to[r%pageSize]...)
		} else {
			out = append(out, s[i:i+size]...)
		}
		i += size
	}
	f.compose(out)
	f.pending = out
}

// compose joins marks to their letters, so that が and ｶﾞ end as one character each.
func (f *folder) compose(folded []byte) {
	f.composed = norm.NFC.Append(f.composed[:0], folded...)
	for _, c := range f.composed {
		if utf8.RuneStart(c) {
			f.chars++
		}
	}
}

// The flags of regions are a black flag and tag characters, which elsewhere are invisible.
const (
	blackFlag         = '\U0001F3F4'
	firstTag, lastTag = '\U000E0020', '\U000E007F'
	maxFlagBytes      = 32
)

// flagLength returns the length of the black flag that starts s, with its tags.
func flagLength(s string) int {
	for i, r := range s {
		if i > 0 && (r < firstTag || r > lastTag || i >= maxFlagBytes) {
			return i
		}
	}
	return len(s)
}

// foldBytes folds text in an unknown encoding, where only ASCII has a known
// meaning. In Shift_JIS, GBK and Big5 the second byte of a character may look
// like a letter or punctuation, so such a byte stays as it is.
func (f *folder) foldBytes(a *alphabet, s string) {
	const firstTrailByte = 0x40
	f.composed = f.composed[:0]
	rawBytes := 0
	for i := range len(s) {
		if len(f.composed) >= chunkSize {
			f.spill()
			f.composed = f.composed[:0]
		}
		if c := s[i]; c >= utf8.RuneSelf || c >= firstTrailByte && i > 0 && s[i-1] >= utf8.RuneSelf {
			f.composed = append(f.composed, c)
			rawBytes++
		} else if c = a.ascii[c]; c != 0 {
			f.composed = append(f.composed, c)
			f.chars++
		}
	}
	f.chars += (rawBytes + 1) / 2
}
