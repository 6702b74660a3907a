package match

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	formType      = "application/x-www-form-urlencoded"
	jsonType      = "application/json"
	multipartType = "multipart/form-data; boundary=b"
	testMaxBody   = 64 << 20
)

func ruleOf(t testing.TB, patterns ...string) Rule {
	t.Helper()
	var rule Rule
	for _, text := range patterns {
		p, err := ParsePattern(text)
		if err != nil {
			t.Fatalf("ParsePattern(%q): %v", text, err)
		}
		rule.Patterns = append(rule.Patterns, p)
	}
	return rule
}

func setOf(t testing.TB, pattern string, fields ...string) *Set {
	t.Helper()
	rule := ruleOf(t, pattern)
	rule.Fields = fields
	return NewSet([]Rule{rule})
}

func start(t testing.TB, s *Set, r *http.Request) *Request {
	q := new(Request)
	q.Reset(s, r)
	t.Cleanup(q.Close)
	return q
}

func post(target, contentType string, body io.Reader) *http.Request {
	r := httptest.NewRequest(http.MethodPost, target, body)
	if contentType != "" {
		r.Header.Set("Content-Type", contentType)
	}
	return r
}

// decide does what the guard does: it reads the body only if a rule needs it.
func decide(q *Request) (matched bool, failure *BodyError) {
	for _, m := range q.Matches() {
		if m.NeedsBody {
			failure = q.ReadBody(nil, NewSpool(), testMaxBody)
			break
		}
	}
	matches := q.Matches()
	return len(matches) > 0 && matches[0].Sure, failure
}

// A spelling is a request as bytes on the wire.
type spelling struct {
	Name, Method, Target, Body string
	Headers                    []string
	Chunked, Ordinary          bool
}

func (s spelling) wire() string {
	head := s.Method + " " + s.Target + " HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n"
	for _, line := range s.Headers {
		head += line + "\r\n"
	}
	if s.Chunked && s.Body != "" {
		return fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head, len(s.Body), s.Body)
	}
	return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, len(s.Body), s.Body)
}

func (s spelling) request() (*http.Request, error) {
	return http.ReadRequest(bufio.NewReader(strings.NewReader(s.wire())))
}

// part returns one part of a multipart body whose boundary is b.
func part(disposition, content string) string {
	return "--b\r\nContent-Disposition: " + disposition + "\r\n\r\n" + content + "\r\n"
}

const lastPart = "--b--\r\n"

// filler reads as n times the byte c, in no memory.
func filler(c byte, n int64) io.Reader { return io.LimitReader(endless(c), n) }

type endless byte

func (c endless) Read(p []byte) (int, error) {
	if len(p) > 0 {
		p[0] = byte(c)
	}
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
	return len(p), nil
}

func padded(before string, c byte, n int64, after string) io.Reader {
	return io.MultiReader(strings.NewReader(before), filler(c, n), strings.NewReader(after))
}
