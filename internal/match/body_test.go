package match

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// readField reads body whole and byte by byte, and checks that both agree and
// that the body is still whole afterwards.
func readField(t *testing.T, name, contentType, body string) ([]string, *BodyError) {
	t.Helper()
	s := setOf(t, "/", name)
	var lists [2][]string
	var failures [2]*BodyError
	for i, source := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
		q := start(t, s, post("/", contentType, source))
		_, failures[i] = decide(q)
		lists[i] = slices.Sorted(slices.Values(q.Field(name)))
		if again, err := io.ReadAll(q.Body()); err != nil || string(again) != body {
			t.Errorf("%q came back as %q, %v", body, again, err)
		}
	}
	if (failures[0] == nil) != (failures[1] == nil) || failures[0] == nil && !slices.Equal(lists[0], lists[1]) {
		t.Errorf("%q: whole %q, %v; byte by byte %q, %v", body, lists[0], failures[0], lists[1], failures[1])
	}
	return lists[0], failures[0]
}

func TestFields(t *testing.T) {
	for _, test := range []struct {
		name, contentType, body string
		want                    []string
	}{
		{"a", formType, "a=x+%79&b=1&%61=100%&a=x;y&a=100%", []string{"100%", "x y", "x;y"}},
		{"a", formType, "a[]=1&a[2]=2&a[raw]=3&ab=4", []string{"1", "2"}},
		{"a.b", formType, "a[b]=1&a.b=2&a[0][b]=3&a=4", []string{"1", "2", "3"}},
		{"a", "", "a=1", []string{"1"}},
		{"a", "text/plain", "a=1", nil},
		{"a", formType, `{"a":"1","b":"&a=2&"}`, []string{"1", "2"}},
		{"a", jsonType, `{"a":"\u00e9\ud83d\ude00\n\"\\\/"}`, []string{"é😀\n\"\\/"}},
		{"a", jsonType, `{"a":"\ud83dx\ude00"}`, []string{"\uFFFDx\uFFFD"}},
		{"a", jsonType, `{"b":{"a":0},"":{"a":0},"a":[1,[2.0],true,2.5],"A":3e1}`, []string{"1", "2", "2.5", "30", "true"}},
		{"a", jsonType, `{"a":{"raw":"x"}}`, nil},
		{"a[b]", jsonType, `[{"a":[{"b":"1"},{"c":"2"}]},{"a.b":"3"}]`, []string{"1", "3"}},
		{"a", "image/png", "\uFEFF \n" + `{"a":"1"} junk`, []string{"1"}},
		{"a", jsonType, `/**/{b:NaN, /* "a":0 */ a:'1', // c` + "\n}", []string{"1"}},
		{"a", jsonType, `{"a":"1"}` + "\n" + `{"a":"2"`, []string{"1", "2"}},
		{"a", jsonType, `{"a":"1",,"b":]`, []string{"1"}},
		{"a", jsonType, `"a"`, nil},
		{"a", "multipart/form-data", `{"a":"1"}`, []string{"1"}},
		{"a", multipartType, `{"a":"1"}`, []string{"1"}},
		{"a", multipartType, "", nil},
		{"a", "multipart/form-data; boundary", "", nil},
		{"a", multipartType, lastPart, nil},
		{"a", multipartType, "--b\r\n\r\n" + lastPart, nil},
		{"a", multipartType, "preamble\r\n" + part(`form-data; name="a"`, "x --by\r\n--") + lastPart + "epilogue", []string{"x --by\r\n--"}},
		{"a", multipartType, strings.ReplaceAll(part(`form-data; name="a"`, "1")+lastPart, "\r", ""), []string{"1"}},
		{"a", multipartType, part(`form-data; name="a"; filename="x; name=y\"`, "file") + part(`form-data; name="a"`, "1") + lastPart, []string{"1"}},
		{"a", multipartType, part(`form-data; name=a; filename=it's.txt; filename*=utf-8''it%27s.txt`, "file") + part("form-data; name=a", "1") + lastPart, []string{"1"}},
		{"a", multipartType, part(`form-data; name="a"; filename*=utf-8''x`, "1") + part(`form-data; name="a"; filename=""`, "2") + lastPart, []string{"1", "2"}},
		{"本文", multipartType, part(`form-data; name="=?utf-8?B?5pys5paH?="`, "1") + lastPart, []string{"1"}},
		{"a", `multipart/form-data; charset=utf-8; boundary="b"`, part(`form-data; name="a"`+"\r\nContent-Transfer-Encoding: 8bit", "1") + lastPart, []string{"1"}},
		{"a", "multipart/form-data;boundary===1==; charset=UTF-8", strings.ReplaceAll(part(`form-data; name="a"`, "1")+lastPart, "--b", "--==1=="), []string{"1"}},
	} {
		if got, failure := readField(t, test.name, test.contentType, test.body); failure != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s in %q: got %q, %v, want %q", test.name, test.body, got, failure, test.want)
		}
	}
}

func TestWideJSON(t *testing.T) {
	for _, wide := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	} {
		body, err := wide.NewEncoder().String(`{"a":"投稿😀"}`)
		if err != nil {
			t.Fatal(err)
		}
		if got, failure := readField(t, "a", jsonType, body); failure != nil || !slices.Equal(got, []string{"投稿😀"}) {
			t.Errorf("%v: got %q, %v", wide, got, failure)
		}
	}
}

func TestIrregularMultipartIsRefused(t *testing.T) {
	field := part(`form-data; name="a"`, "1")
	for _, test := range []struct{ contentType, body, cause string }{
		{"multipart/form-data", field + lastPart, "no well-formed boundary"},
		{"multipart/form-data; boundary=c; boundary=b", `{"x":"` + field, "more than one boundary"},
		{"multipart/form-data; BOUNDARY=boundary=b", field + lastPart, "more than one boundary"},
		{multipartType, field, "final boundary"},
		{multipartType, lastPart + field + lastPart, "after the last"},
		{multipartType, part("form-data; name=x", "\n"+field) + lastPart, "inside a part"},
		{multipartType, part(`form-data; name=x; filename=""`, strings.Repeat("x", 5120)+field) + lastPart, "inside a part"},
		{multipartType, part("form-data; name=x; name=a", "1") + lastPart, "more than one name"},
		{multipartType, part("form-data; name='a'", "1") + lastPart, "name is malformed"},
		{multipartType, part(`form-data; name="a`, "1") + lastPart, "name is malformed"},
		{multipartType, part("form-data;\r\n name=a", "1") + lastPart, "folded"},
		{multipartType, part("form-data; name=x\r\nContent-Disposition: form-data; name=a", "1") + lastPart, "repeated header"},
		{multipartType, part("form-data; name=x\r\nX: "+strings.Repeat(" ", 50_000), "1") + lastPart, "too long"},
		{multipartType, part("form-data; name=a\r\nContent-Transfer-Encoding: quoted-printable", "=31") + lastPart, "Content-Transfer-Encoding"},
	} {
		_, failure := readField(t, "a", test.contentType, test.body)
		if failure == nil || failure.Status != http.StatusBadRequest || !strings.Contains(failure.Cause, test.cause) {
			t.Errorf("%.200q: got %v, want 400 for %q", test.body, failure, test.cause)
		}
	}
}

func TestBodyConditions(t *testing.T) {
	const long = 3 * maxValue / 2
	for _, test := range []struct {
		pattern, contentType string
		body                 io.Reader
		want                 bool
	}{
		{"DELETE /", formType, strings.NewReader("_method=delete"), true},
		{"DELETE /", jsonType, strings.NewReader(`{"_method":"PUT"}`), false},
		{"/?do=save", jsonType, strings.NewReader(`{"do":{"save":1}}`), true},
		{"/?do=save", jsonType, strings.NewReader(`{"meta":{"do":"save"},"text":"do=save"}`), false},
		{"/?save=1&n=1.0&gone", jsonType, strings.NewReader(`{"save":true,"n":1.0,"gone":null}`), true},
		{"/?file", multipartType, strings.NewReader(part(`form-data; name="file"; filename="a"`, "x") + lastPart), true},
		{"/?do=save", formType, strings.NewReader(strings.Repeat("do=x&", 100_000) + "do=save&do=y"), true},
		{"/?do=save", formType, padded("", '+', long, "do=save"), true},
		{"/?do=save", formType, padded("do%00", 'x', long, "=save"), true},
		{"/?do=save", formType, padded("do=", '+', long, "save"), true},
		{"/?do=save", formType, padded("do=save", '+', long, ""), true},
		{"/?do=save", formType, padded("do=save", '+', long, "x"), false},
		{"/?do=save", formType, padded("do=save", 'x', long, ""), false},
		{"/?do=save", jsonType, strings.NewReader(`{"do":"` + strings.Repeat("\u3000", long/3) + `save"}`), true},
		{"/?do=*save", formType, padded("do=", '-', long, "save"), true},
		{"/?do=*save", formType, padded("do[", '-', long, "save]=1"), true},
		{"/?text=*http*", formType, padded("text=", 'x', maxValue/2, ""), false},
	} {
		if got, failure := decide(start(t, setOf(t, test.pattern), post("/", test.contentType, test.body))); got != test.want || failure != nil {
			t.Errorf("%s: got %v, %v, want %v", test.pattern, got, failure, test.want)
		}
	}
}

func TestQueryAndBodyValuesAreBothKept(t *testing.T) {
	q := start(t, setOf(t, "/", "a"), post("/?a=1&a=%32", formType, strings.NewReader(strings.Repeat("a=3&", 1000)+"a=4")))
	if _, failure := decide(q); failure != nil || !slices.Equal(q.Field("a"), []string{"1", "2", "3", "4"}) {
		t.Errorf("got %q, %v", q.Field("a"), failure)
	}
}

func TestTooManyValuesMatterOnlyToARuleThatMatches(t *testing.T) {
	var body strings.Builder
	for i := range maxValues + 1 {
		fmt.Fprintf(&body, "a=%d&", i)
	}
	s := setOf(t, "/?do=save", "a")
	if _, failure := decide(start(t, s, post("/", formType, strings.NewReader(body.String())))); failure != nil {
		t.Errorf("no rule matches: %v", failure)
	}
	_, failure := decide(start(t, s, post("/", formType, strings.NewReader(body.String()+"do=save"))))
	if failure == nil || failure.Status != http.StatusBadRequest {
		t.Errorf("got %v, want 400", failure)
	}
}

func TestLongValuesStayApart(t *testing.T) {
	read := func(end string) string {
		q := start(t, setOf(t, "/", "a"), post("/", formType, padded("a=", 'x', 2*maxValue, end)))
		if _, failure := decide(q); failure != nil {
			t.Fatal(failure)
		}
		return q.Field("a")[0]
	}
	if one := read("1"); one != read("1") || one == read("2") || len(one) > maxValue+64 {
		t.Error("a long value must be short, and equal only to itself")
	}
}

func TestFormParsedByEarlierMiddleware(t *testing.T) {
	var upload bytes.Buffer
	w := multipart.NewWriter(&upload)
	_, err := w.CreateFormFile("file", `a "b" \ c.txt`)
	if err := errors.Join(err, w.WriteField("a", "1"), w.Close()); err != nil {
		t.Fatal(err)
	}
	for contentType, body := range map[string]string{formType: "file&a=1", w.FormDataContentType(): upload.String()} {
		for _, parsed := range []bool{false, true} {
			r := post("/", contentType, strings.NewReader(body))
			if parsed {
				r.FormValue("a")
			}
			q := start(t, setOf(t, "/?file", "a"), r)
			if matched, failure := decide(q); !matched || failure != nil || !slices.Equal(q.Field("a"), []string{"1"}) {
				t.Errorf("%s, parsed %v: got %v, %v, %q", contentType, parsed, matched, failure, q.Field("a"))
			}
		}
	}
}
