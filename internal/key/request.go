package key

import (
	"net/http"
	"strings"
	"unicode"

	"github.com/slowmode/slowmode/internal/match"
)

// EachHeader yields every line of a header, also under the spellings that CGI
// and PHP read as the same (X_Api_Key for X-Api-Key), until yield returns false.
func EachHeader(r *http.Request, name string, yield func(string) bool) {
	if strings.EqualFold(name, "Host") {
		yield(strings.ToLower(r.Host))
		return
	}
	for sent, lines := range r.Header {
		if !sameHeader(sent, name) {
			continue
		}
		for _, line := range lines {
			if !yield(strings.TrimSpace(line)) {
				return
			}
		}
	}
}

func sameHeader(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if cgiByte(a[i]) != cgiByte(b[i]) {
			return false
		}
	}
	return true
}

func cgiByte(c byte) byte {
	switch {
	case 'a' <= c && c <= 'z':
		return c - 'a' + 'A'
	case c == '-' || c == '.':
		return '_'
	}
	return c
}

// EachCookie yields every decoded value of a cookie, until yield returns false.
func EachCookie(r *http.Request, name string, yield func(string) bool) {
	for _, line := range r.Header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			if _, v, _ := strings.Cut(pair, "="); IsCookie(pair, name) && !yield(decodeCookie(v)) {
				return
			}
		}
	}
}

// IsCookie reports whether an app may read pair, one "name=value" of a Cookie
// header, as the cookie with this name, which is not empty.
func IsCookie(pair, name string) bool {
	sent, _, _ := strings.Cut(strings.TrimLeft(pair, " \t"), "=")
	// No spelling is shorter than the name or starts with another letter.
	if len(sent) < len(name) || unicode.IsLetter(rune(sent[0])) && cgiByte(sent[0]) != cgiByte(name[0]) {
		return false
	}
	return strings.TrimSpace(sent) == name || match.FieldName(match.Unescape(sent)) == match.FieldName(name)
}

// decodeCookie undoes percent-escapes as PHP does, for which a stray % or a +
// is ordinary text, and drops the quotes that other languages drop.
func decodeCookie(v string) string {
	v = strings.TrimSpace(v)
	if len(v) > 1 && v[0] == '"' && v[len(v)-1] == '"' {
		v = v[1 : len(v)-1]
	}
	return match.Unescape(strings.ReplaceAll(v, "+", "%2B"))
}
