package match

import (
	"bytes"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// The index must find whatever the pattern's own path matches.
func FuzzPattern(f *testing.F) {
	f.Add("POST a.example:80/a/{id}/**/b*.php?x=1*&y", "/a/1/b.php")
	f.Add("/{rest...}/index.php?header:X", "/a/../;b\\%2f#")
	f.Fuzz(func(t *testing.T, text, target string) {
		p, err := ParsePattern(text)
		u, urlErr := url.ParseRequestURI(target)
		if err != nil || urlErr != nil {
			return
		}
		s := NewSet([]Rule{{Patterns: []Pattern{p}}})
		q := start(t, s, &http.Request{Method: http.MethodPost, URL: u})
		if clean := strings.TrimSuffix(q.Path(), "/"); p.path.matches([]byte(clean)) && !q.reaches(s.rules[0].routes[0]) {
			t.Errorf("%q is not found for %q", text, target)
		}
		if matched := len(q.Matches()) > 0; matched != (q.WhyNot(0) == "") {
			t.Errorf("matched is %v, but WhyNot says %q", matched, q.WhyNot(0))
		}
	})
}

func FuzzPathGlob(f *testing.F) {
	f.Add("/**/a*b/**/*", "/x/ab/b")
	f.Add("/a*a/**", "/a")
	simple := regexp.MustCompile(`^(/([abx*]+))*$`)
	f.Fuzz(func(t *testing.T, pattern, clean string) {
		p, err := parsePath(pattern)
		if err != nil || len(pattern) > maxPattern || !simple.MatchString(pattern) || !simple.MatchString(clean) {
			return
		}
		expr := strings.NewReplacer("/**", "(/[^/]+)*", "*", "[^/]*").Replace(pattern)
		if got := p.matches([]byte(clean)); got != regexp.MustCompile("^"+expr+"$").MatchString(clean) {
			t.Errorf("%q on %q: got %v", pattern, clean, got)
		}
	})
}

func FuzzCleanPath(f *testing.F) {
	f.Add("/A//b/../c/.")
	f.Fuzz(func(t *testing.T, text string) {
		want := string(appendFolded(nil, []byte(path.Clean("/"+text))))
		if got := CleanPath(url.PathEscape(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if isPlainPath(text) && orRoot(strings.TrimSuffix(text, "/")) != want {
			t.Errorf("%q is taken as clean", text)
		}
	})
}

// wantAll checks that the values a standard parser sees are among those read.
func wantAll(t *testing.T, got, want []string) {
	t.Helper()
	for _, value := range want {
		if !slices.Contains(got, value) {
			t.Errorf("%q is missing from %q", value, got)
		}
	}
}

func FuzzQueryAndForm(f *testing.F) {
	f.Add("a=1&b[c]=%zz&%61=x+%2&a")
	f.Add("+a%00=%%41&a[][0]=#")
	f.Fuzz(func(t *testing.T, text string) {
		standard, _ := url.ParseQuery(text)
		r := &http.Request{URL: &url.URL{Path: "/", RawQuery: text}}
		wantAll(t, start(t, setOf(t, "/", "a"), r).Field("a"), standard["a"])
		if got, failure := readField(t, "a", formType, text); failure == nil {
			wantAll(t, got, standard["a"])
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"x":[1,{"a":"\""}],"A":{"b":"\ud83d\ude00\ud83d"}}`)
	f.Add(`/**/{a:{'b':1.0}}//`)
	f.Add("\xff\xfe{\x00")
	f.Fuzz(func(t *testing.T, text string) {
		got, failure := readField(t, "a.b", jsonType, text)
		var standard struct{ A struct{ B *string } }
		if failure == nil && utf8.ValidString(text) && json.NewDecoder(strings.NewReader(text)).Decode(&standard) == nil && standard.A.B != nil {
			wantAll(t, got, []string{*standard.A.B})
		}
	})
}

func FuzzMultipart(f *testing.F) {
	f.Add(multipartType, part(`form-data; name="a"`, "1")+part(`form-data; name=a; filename="f"`, "2")+lastPart)
	f.Add(`multipart/form-data; x="y"; boundary="b"`, "x\n--b\nContent-Disposition: form-data; NAME=a\n\n\n--b--")
	f.Fuzz(func(t *testing.T, contentType, text string) {
		got, failure := readField(t, "a", contentType, text)
		if r := post("/", contentType, strings.NewReader(text)); failure == nil && r.ParseMultipartForm(1<<30) == nil {
			wantAll(t, got, r.MultipartForm.Value["a"])
		}
	})
}

// What Go's writer makes is regular, short of a file called `"; name=x`.
func FuzzRegularMultipart(f *testing.F) {
	f.Add(`a "b" \`, "--\r\n--", "text")
	f.Add("a; name=b", "", "")
	f.Fuzz(func(t *testing.T, filename, content, value string) {
		ambiguous := strings.Contains(filename, `"`) && nameParam.MatchString(filename)
		if ambiguous || len(filename) > 255 || strings.ContainsFunc(filename, func(r rune) bool { return r < ' ' || r == 0x7F }) {
			return
		}
		var body bytes.Buffer
		w := multipart.NewWriter(&body)
		file, _ := w.CreateFormFile("file", filename)
		_, _ = io.WriteString(file, content)
		_ = w.WriteField("a", value)
		_ = w.Close()
		if got, failure := readField(t, "a", w.FormDataContentType(), body.String()); failure != nil || !slices.Equal(got, []string{value}) {
			t.Errorf("got %q, %v", got, failure)
		}
	})
}
