package accesslog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const (
	stamp      = "[01/Mar/2026:12:00:00 +0000]"
	commonLine = `192.0.2.1 - - ` + stamp + ` "POST /post HTTP/1.1" 201 5`
	caddyLine  = `{"level":"info","ts":1772366400.0004,"logger":"http.log.access.log0","msg":"handled request",` +
		`"request":{"remote_ip":"192.0.2.1","remote_port":"1","proto":"HTTP/2.0","method":"POST","host":"","uri":"/post",` +
		`"headers":{},"tls":{"resumed":false}},"duration":0.1,"size":5,"status":201,"resp_headers":{"X":["}\"\\"]}}`
	usual = "12:00:00 192.0.2.1 POST /post 201"
)

// read returns each line of a log in short, or its error.
func read(t *testing.T, log string) (lines []string) {
	t.Helper()
	err := Read(iotest.HalfReader(strings.NewReader(log)), func(line Line) error {
		if line.Err != nil {
			lines = append(lines, fmt.Sprint(line.Number, ": ", line.Err))
			return nil
		}
		r := &line.Entry.Request
		text := fmt.Sprint(time.UnixMilli(line.Entry.Time).UTC().Format("15:04:05.999 "), r.RemoteAddr, " ", r.Method, " ", r.Host, r.RequestURI, " ", line.Entry.Status)
		if len(r.Header) > 0 {
			text += fmt.Sprint(" ", r.Header)
		}
		lines = append(lines, text)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestLines(t *testing.T) {
	common := func(old, replacement string) string { return strings.Replace(commonLine, old, replacement, 1) }
	caddy := func(old, replacement string) string { return strings.Replace(caddyLine, old, replacement, 1) }
	bad := func(err error) string { return "1: " + err.Error() }
	for want, lines := range map[string][]string{
		usual: {
			commonLine, caddyLine, commonLine + ` "-" "-" 0.003`, common(" 5", ""), common(" HTTP/1.1", ""),
			common("12:00:00 +0000", "21:00:00 +0900"), common(stamp, "[2026-03-01T06:30:00-05:30]"),
			common("- -", `- ""`), common("- -", "ident ann"), common("- -", `- a 9.9.9.9 - [b] \"c`),
			"web-1  | " + commonLine, "10.0.0.1, " + commonLine, "- " + commonLine,
			caddy("1772366400.0004", "1772366400000.4"), caddy("1772366400.0004", "1772366400000000400"),
			caddy("1772366400.0004", `"2026-03-01T21:00:00.000+0900"`), caddy("1772366400.0004", `"2026/03/01 12:00:00.000"`),
			caddy(`"remote_ip":"192.0.2.1"`, `"remote_ip":"10.0.0.1","client_ip":"192.0.2.1"`), caddy("remote_ip", "remote_addr"),
			caddy(`"headers":{}`, `"headers":null`), strings.NewReplacer(`":`, `" : `, `,"`, ` , "`).Replace(caddyLine),
		},
		"12:00:00.25 192.0.2.1 POST /post 201":         {caddy(".0004", ".25")},
		"12:00:00 192.0.2.1 POST a.example/post 201":   {"a.example " + commonLine, caddy(`"host":""`, `"host":"a.example"`)},
		"12:00:00 192.0.2.1 POST 10.0.0.1:80/post 201": {"10.0.0.1:80 " + commonLine},
		"12:00:00 2001:db8::1 POST /post 201":          {common("192.0.2.1", "2001:db8::1")},
		"12:00:00 dsl.example POST /post 201":          {common("192.0.2.1", "dsl.example")},
		`12:00:00 192.0.2.1 POST /é"\ 201`:             {common("/post", `/\xC3\xA9\x22\x5C`), common("/post", `/\xc3\xa9\"\\`), caddy("/post", `/\u00e9\"\\`)},
		usual + ` map[User-Agent:[a"b] X-Forwarded-For:[1.1.1.1, 2.2.2.2]]`: {
			commonLine + ` "-" "a\"b" "1.1.1.1, 2.2.2.2"`, caddy(`{}`, `{"User-Agent":["a\"b"],"X-Forwarded-For":["1.1.1.1, 2.2.2.2"]}`),
		},
		bad(errFormat):    {"hello", commonLine[:50], common("201", "OK!"), common("192.0.2.1 ", ""), caddyLine[:200], caddyLine + "x"},
		bad(errTime):      {common("Mar", "Mär"), common("2026", "0026"), caddy(`"ts"`, `"time"`)},
		bad(errRequest):   {common("POST /post HTTP/1.1", "-"), common("POST /post HTTP/1.1", `\x16\x03\x01`), common("/post", "/%zz")},
		bad(errNotAccess): {`{"level":"info","ts":1772366400,"msg":"serving"}`, caddy("log.access", "log.error")},
	} {
		for _, line := range lines {
			if got := read(t, line); len(got) != 1 || got[0] != want {
				t.Errorf("%s\n got %q\nwant %q", line, got, want)
			}
		}
	}
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal("gzip failed", err)
	}
	return b.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	a, b := commonLine, caddyLine
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, log := range map[string]string{
		"no last newline": a + "\n" + b,
		"blank lines":     "\n" + a + " \n\t\n  " + b + "\n\n",
		"CR":              a + "\r" + b + "\r",
		"joined, BOMs":    "\ufeff" + a + "\r\n\ufeff" + b + "\r\n",
		"truncated":       strings.Repeat("\x00", 3*maxLine/2) + a + "\n" + b,
		"UTF-16":          utf16,
		"joined gzip":     gzipped(t, "\ufeff"+a+"\n") + gzipped(t, b),
	} {
		if got := read(t, log); !slices.Equal(got, []string{usual, usual}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestLongLinesAreSkipped(t *testing.T) {
	got := read(t, commonLine+"\r\n"+commonLine+strings.Repeat(" x", 3*maxLine/2)+"\r\n"+commonLine+"\r\n\r\nx")
	if want := []string{usual, "2: " + errTooLong.Error(), usual, "5: " + errFormat.Error()}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCutGzipIsAnError(t *testing.T) {
	log := gzipped(t, strings.Repeat(commonLine+"\n", 10))
	err := Read(strings.NewReader(log[:len(log)-4]), func(Line) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}

func FuzzLine(f *testing.F) {
	f.Add(commonLine + ` "\x22" "\\"`)
	f.Add(caddyLine)
	f.Fuzz(func(t *testing.T, line string) {
		if line == "" {
			return
		}
		p := parser{header: http.Header{}}
		if e, err := p.parse(line); err == nil && (e.Time <= 0 || e.Request.URL == nil || e.Request.RemoteAddr == "") {
			t.Errorf("accepted as %+v", e)
		}
	})
}

// Whatever JSON stands around them, the cursor finds the values that encoding/json wrote.
func FuzzCaddy(f *testing.F) {
	f.Add(`a"\<é`, `{"status":[1,"]"]}`)
	f.Fuzz(func(t *testing.T, agent, other string) {
		line, err := json.Marshal(map[string]any{
			"other": json.RawMessage(other), "ts": 1772366400, "status": 201,
			"request": map[string]any{"remote_ip": "::1", "method": "GET", "uri": "/", "headers": http.Header{"User-Agent": {agent + "."}}},
		})
		if _, invalid := errors.AsType[*json.MarshalerError](err); invalid || !utf8.ValidString(agent) {
			return
		}
		p := parser{header: http.Header{}}
		if e, err := p.parse(string(line)); err != nil || e.Status != 201 || e.Request.UserAgent() != agent+"." {
			t.Errorf("%s: got %+v, %v", line, e, err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, line := range map[string]string{"combined": commonLine + ` "https://example.org/" "Mozilla/5.0"`, "caddy": caddyLine} {
		b.Run(name, func(b *testing.B) {
			const lines = 20_000
			log := strings.Repeat(line+"\n", lines)
			for b.Loop() {
				_ = Read(strings.NewReader(log), func(line Line) error { return line.Err })
			}
			b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
