package accesslog

import (
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// trailingHeaders are the quoted fields after the size: the two of the
// combined format, and the one that nginx's stock "main" format adds.
var trailingHeaders = [...]string{"Referer", "User-Agent", "X-Forwarded-For"}

// parseCommon reads
//
//	[host] client ident user [time] "request" status size ["referer" "agent" …]
func (p *parser) parseCommon(line string) error {
	// The user is the visitor's own text, but cannot hold a bare quote.
	head, rest, _ := strings.Cut(line, `] "`)
	bracket := strings.LastIndexByte(head, '[')
	request, rest, closed := cutQuoted(rest)
	status, rest, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	r := &p.entry.Request
	var err error
	if p.entry.Status, err = strconv.Atoi(status); bracket < 0 || !closed || len(status) != 3 || err != nil {
		return errFormat
	}
	if r.Host, r.RemoteAddr = parties(head[:bracket]); r.RemoteAddr == "" {
		return errFormat
	}
	p.entry.Time = p.clock.parse(head[bracket+1:])

	if i := strings.LastIndex(request, " HTTP/"); i >= 0 {
		request = request[:i]
	}
	r.Method, r.RequestURI, _ = strings.Cut(request, " ")
	r.RequestURI = unescape(strings.Trim(r.RequestURI, " "))
	if r.Method == http.MethodOptions {
		// Nearly always a CORS preflight, which the log cannot show.
		p.header.Set("Access-Control-Request-Method", http.MethodPost)
	}

	_, rest, _ = strings.Cut(rest, " ") // the size
	for _, name := range trailingHeaders {
		var value string
		if rest, closed = strings.CutPrefix(strings.TrimLeft(rest, " "), `"`); !closed {
			break
		}
		if value, rest, closed = cutQuoted(rest); closed && value != "-" {
			p.values = append(p.values, unescape(value))
			p.setHeader(name, len(p.values)-1)
		}
	}
	return nil
}

// parties finds the virtual host, if any, and the client in what stands before
// the time. The client is the word before the ident, which is "-" unless the
// server asks identd; counting from the right would believe a user name with
// spaces. A prefix from syslog or a container's log is passed over.
func parties(head string) (host, client string) {
	words := make([]string, 0, 16)
	ident := -1
	for word := range strings.FieldsSeq(head) {
		if word == "-" && len(words) > 0 {
			ident = len(words)
			break
		}
		words = append(words, word)
	}
	if ident < 0 {
		ident = len(words) - 2
	}
	if ident < 1 || words[ident-1] == "-" || !httpguts.ValidHostHeader(words[ident-1]) {
		return "", ""
	}
	if ident == 2 && words[0] != "-" && !strings.HasSuffix(words[0], ",") {
		host = words[0]
	}
	return host, words[ident-1]
}

// cutQuoted splits text, which starts inside quotes, at the closing one.
func cutQuoted(text string) (quoted, rest string, closed bool) {
	for from := 0; ; {
		i := strings.IndexByte(text[from:], '"')
		if i < 0 {
			return "", "", false
		}
		end := from + i
		if backslashes := end - len(strings.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			return text[:end], text[end+1:], true
		}
		from = end + 1
	}
}

// unescape undoes the \x22 of nginx and the \" of Apache.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	for text != "" {
		c, rest := text[0], text[1:]
		if c == '\\' {
			if r, multibyte, tail, err := strconv.UnquoteChar(text, '"'); err == nil && !multibyte {
				c, rest = byte(r), tail
			}
		}
		out, text = append(out, c), rest
	}
	return string(out)
}
