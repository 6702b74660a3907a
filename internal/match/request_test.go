package match

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
)

// fromLines makes a bodiless request of "METHOD target|Header: value|…".
func fromLines(t testing.TB, text string) *http.Request {
	t.Helper()
	lines := strings.Split(text, "|")
	method, target, _ := strings.Cut(lines[0], " ")
	r, err := spelling{Method: method, Target: target, Headers: lines[1:]}.request()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestPatterns(t *testing.T) {
	const preflight = "|Origin: https://a.example|Access-Control-Request-Method: POST"
	for _, test := range []struct {
		pattern string
		yes, no []string
	}{
		{
			"POST /post",
			[]string{
				"POST /post", "POST //post", "POST /post/", "post /POST", "POST /%70ost", "POST /a/../post", "POST /./post/.",
				"POST /post;jsessionid=1", "POST /a/..;/post", `POST /a\..\post`, "POST /post#x", "POST /post%0a", "POST /post%00.png",
				"POST /index.php/post", "POST /INDEX.PHP/post", "POST http://example.com/post", "POST /po%C5%BFt",
				"GET /post?_method=post", "GET /post?.method=POST", "GET /post|X-HTTP-Method-Override: POST",
				"GET /post|X_HTTP_METHOD_OVERRIDE: GET, POST", "OPTIONS /post?_method=POST" + preflight,
			},
			[]string{"GET /post", "POST /posts", "POST /post/1", "POST /", "POST /post%23x", "PUT /post?_method=PATCH", "OPTIONS /post" + preflight},
		},
		{"get, put /a", []string{"GET /a", "HEAD /a", "PUT /a", "POST /a?_method=HEAD"}, []string{"POST /a"}},
		{"HEAD /a", []string{"HEAD /a"}, []string{"GET /a"}},
		{"/a", []string{"GET /a", "OPTIONS /a", "BREW /a", "OPTIONS /a?_method=PUT" + preflight}, []string{"OPTIONS /a" + preflight}},
		{"OPTIONS /a", []string{"OPTIONS /a" + preflight}, nil},
		{"/", []string{"GET /", "GET //", "GET /index.php", "GET http://example.com"}, []string{"GET /a"}},
		{"/a/{$}", []string{"GET /a/"}, []string{"GET /a/b"}},
		{"/**", []string{"GET /", "GET /a/b", "OPTIONS *"}, nil},
		{"/a/{rest...}", []string{"GET /a", "GET /a/b/c", "GET /a/../b"}, []string{"GET /ab"}},
		{"/t/{id}/reply", []string{"GET /t/1/reply", "GET /t/a%2Fb/reply", "GET /t/%2e%2e/reply", "GET /t/./reply"}, []string{"GET /t/reply", "GET /t/1/2/reply"}},
		{"/t-{id}.html", []string{"GET /t-1.html"}, []string{"GET /t-1.htm", "GET /t-1/2.html"}},
		{"/**/b*c/**/d", []string{"GET /bc/d", "GET /a/bxc/bc/x/d/d"}, []string{"GET /bc", "GET /b/c/d", "GET /bc/d/e"}},
		{"/ab*ba", []string{"GET /abba"}, []string{"GET /aba"}},
		{"/a%2A/投稿", []string{"GET /a*/%E6%8A%95%E7%A8%BF"}, []string{"GET /ab/%E6%8A%95%E7%A8%BF"}},
		{"/x.php", []string{"GET /x.php/more", "GET /x.php/../y", "GET /x.php%2fy"}, []string{"GET /x.phpx", "GET /", "GET /y/x.php"}},
		{"/**/x.php", []string{"GET /x.php", "GET /a/x.php/more"}, []string{"GET /a"}},
		{"/blog/index.php", []string{"GET /blog/", "GET /blog/index.php/a"}, []string{"GET /blog/a", "GET /"}},
		{
			"Forum.Example.com.:8080/a",
			[]string{"GET http://forum.example.com/a", "GET http://FORUM.example.com.:443/a", "GET /a|X-Forwarded-Host: a.example, forum.example.com"},
			[]string{"GET /a", "GET http://forum.example.com.evil.example/a"},
		},
		{"*.example.com/a", []string{"GET http://a.b.example.com/a"}, []string{"GET /a"}},
		{"[::1]/a", []string{"GET http://[::1]:80/a"}, []string{"GET http://[::2]/a"}},
		{
			"/?do=save",
			[]string{"GET /?do=save", "GET /?DO=+Save%0a", "GET /?do[save]=1", "GET /?do%5Bsave%5D", "GET /?do[]=save", "GET /?do=x&do=save&do=y", "GET /??do=save", "GET /?do=save#x"},
			[]string{"GET /", "GET /?do=saves", "GET /?x=1;do=save", "GET /?do=save%", "GET /?do_save=1", "GET /?x[do]=save"},
		},
		{"/?do=*s*a*v*e*", []string{"GET /?do=SA-VE", "GET /?do[sa-ve]=1"}, []string{"GET /?do=show"}},
		{"/?a&b=", []string{"GET /?a&b", "GET /?b=&a[x]=1"}, []string{"GET /?a", "GET /?a&b=1", "GET /?b"}},
		{"/?a.b=x+y&id={id}", []string{"GET /?a[b]=x%20y&id=1", "GET /?a_b=x+y&id", "GET /?a+b=x+y&id", "GET /?a[b=x+y&id"}, []string{"GET /?a=x+y&id"}},
		{"/?header:X-Do=save", []string{"GET /|x-do: SAVE", "GET /|X_Do: save"}, []string{"GET /?header:X-Do=save", "GET /?x_do=save", "GET /|X-Do: show"}},
	} {
		s := setOf(t, test.pattern)
		var q Request
		for _, line := range slices.Concat(test.yes, test.no) {
			q.Reset(s, fromLines(t, line))
			var want []Match
			if slices.Contains(test.yes, line) {
				want = []Match{{Sure: true}}
			}
			if got := q.Matches(); !slices.Equal(got, want) {
				t.Errorf("%s under %s: got %v, want %v", line, test.pattern, got, want)
			}
			if why := q.WhyNot(0); (why == "") != (want != nil) {
				t.Errorf("%s under %s: WhyNot = %q", line, test.pattern, why)
			}
			q.Close()
		}
	}
}

// Each sample is a request that PHP reads as action=create_post on /api.php.
func TestSpellings(t *testing.T) {
	file, err := os.Open("testdata/spellings.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	s := setOf(t, "/api.php?action=create_post")
	for rows := json.NewDecoder(file); rows.More(); {
		var row spelling
		if err := rows.Decode(&row); err != nil {
			t.Fatal(err)
		}
		r, err := row.request()
		if err != nil {
			if row.Ordinary {
				t.Errorf("%s: %v", row.Name, err)
			}
			continue
		}
		matched, failure := decide(start(t, s, r))
		if failure != nil && row.Ordinary || failure == nil && !matched {
			t.Errorf("%s: matched %v, failure %v", row.Name, matched, failure)
		}
	}
}

func TestBodyIsNeededOnlyWhenItMatters(t *testing.T) {
	sure, open, keyed := []Match{{Sure: true}}, []Match{{NeedsBody: true}}, []Match{{Sure: true, NeedsBody: true}}
	for _, test := range []struct {
		pattern, request string
		queryOnly        bool
		fields, wanted   []string
		want             []Match
	}{
		{pattern: "POST /a", request: "POST /a", want: sure},
		{pattern: "POST /a?x=1", request: "POST /b"},
		{pattern: "POST /a?x=1", request: "POST /a?x=1", want: sure},
		{pattern: "POST /a?x=1&y", request: "POST /a?x=2&y", want: open, wanted: []string{"x"}},
		{pattern: "POST /a?x=1", request: "POST /a?x=2", queryOnly: true},
		{pattern: "POST /a?x=1", request: "POST /a?x=1", queryOnly: true, fields: []string{"text"}, want: keyed},
		{pattern: "POST /a?x=1", request: "PUT /a"},
		{pattern: "DELETE /a", request: "POST /a", want: open, wanted: []string{"_method"}},
		{pattern: "GET /a", request: "POST /a", want: open, wanted: []string{"_method"}},
		{pattern: "DELETE /a", request: "POST /a", queryOnly: true},
		{pattern: "other.example/a?x", request: "POST /a"},
		{pattern: "other.example/a?x=1", request: "POST /a"},
		{pattern: "example.com/a?x=1", request: "POST /a", want: open, wanted: []string{"x"}},
		{pattern: "PUT /a?x=1", request: "PUT /a", want: open, wanted: []string{"x"}},
		{pattern: "PUT /a?x=1", request: "POST /a", want: open, wanted: []string{"_method", "x"}},
		{pattern: "/a?x&header:X-Do", request: "POST /a"},
		{pattern: "/a", request: "OPTIONS /a|Access-Control-Request-Method: POST", want: sure},
	} {
		rule := ruleOf(t, test.pattern)
		rule.QueryOnly, rule.Fields = test.queryOnly, test.fields
		s, r := NewSet([]Rule{rule}), fromLines(t, test.request)
		for _, m := range start(t, s, r).Matches() {
			if m.NeedsBody {
				t.Errorf("%+v: needs a body that it does not have", test)
			}
		}
		r.ContentLength = 1
		q := start(t, s, r)
		if wanted := q.WantedFields(); !slices.Equal(q.Matches(), test.want) || !slices.Equal(wanted, test.wanted) {
			t.Errorf("%+v: got %v, wanting %q", test, q.Matches(), wanted)
		}
	}
}

func TestQueryOnlyIgnoresABodyReadForAnotherRule(t *testing.T) {
	rules := []Rule{ruleOf(t, "/?x=1"), ruleOf(t, "DELETE /"), ruleOf(t, "DELETE /?x=1")}
	rules[0].QueryOnly, rules[1].QueryOnly = true, true
	q := start(t, NewSet(rules), post("/", formType, strings.NewReader("x=1&_method=DELETE")))
	if _, failure := decide(q); failure != nil || !slices.Equal(q.Matches(), []Match{{Rule: 2, Sure: true}}) {
		t.Errorf("got %v, %v", q.Matches(), failure)
	}
}

func TestEachRuleIsListedOnceInOrder(t *testing.T) {
	s := NewSet([]Rule{ruleOf(t, "/a/b?x", "/a/b", "/*/b"), {}, ruleOf(t, "/**"), ruleOf(t, "/a/*?x", "/**?y")})
	q := start(t, s, post("/a/./b", formType, strings.NewReader("z")))
	want := []Match{{Rule: 0, Sure: true}, {Rule: 2, Sure: true}, {Rule: 3, NeedsBody: true}}
	if got := q.Matches(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestManyRules(t *testing.T) {
	s := manyRules(t, 500, "POST /api.php?action=action_%d")
	var q Request
	for i := 1; i < 500; i++ {
		q.Reset(s, fromLines(t, fmt.Sprint("POST /api.php?action=action_", i)))
		if got := q.Matches(); !slices.Equal(got, []Match{{Rule: i, Sure: true}}) {
			t.Fatalf("action %d: got %v", i, got)
		}
	}
}

func TestPath(t *testing.T) {
	for raw, want := range map[string]string{"/": "/", "/A//b/./c/../%44/": "/a/b/d", "/../a%2Fb": "/a/b", "/a+b": "/a+b"} {
		if got := start(t, NewSet(nil), fromLines(t, "GET "+raw)).Path(); got != want || CleanPath(raw) != want {
			t.Errorf("%s: Path %q, CleanPath %q, want %q", raw, got, CleanPath(raw), want)
		}
	}
}

// A matcher that backtracks would not finish these.
func TestHostilePaths(t *testing.T) {
	s := setOf(t, "/**/a/**/a/**/a/**/*a*a*a*a*a*b")
	for _, path := range []string{strings.Repeat("/a", 100_000), "/a/a/a/" + strings.Repeat("a", 200_000)} {
		if got := start(t, s, fromLines(t, "GET "+path)).Matches(); len(got) > 0 {
			t.Errorf("got %v", got)
		}
	}
	tangled := "GET /a/a/a/aaaaab" + strings.Repeat(`/x\y;%2f%00/..`, 20_000)
	if got := start(t, s, fromLines(t, tangled)).Matches(); len(got) != 1 {
		t.Errorf("a long path with many readings: got %v", got)
	}
}

func TestWhyNot(t *testing.T) {
	for pattern, want := range map[string]string{
		"/b":              `/b: the path is "/a"`,
		"a.example/a":     `a.example/a: the host is "example.com"`,
		"POST /a":         "POST /a: the method is GET",
		"/a?x=1&y=2":      "/a?x=1&y=2: neither the query nor the body has y=2",
		"/a?header:X-Do=": "/a?header:X-Do=: the request has no header:X-Do=",
	} {
		if got := start(t, setOf(t, pattern), fromLines(t, "GET /a?x=1")).WhyNot(0); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRequestMadeInProcessMayHaveABodyOfUnknownLength(t *testing.T) {
	r, err := http.NewRequest(http.MethodPost, "/", io.MultiReader(strings.NewReader(`{"x":1}`)))
	if err != nil {
		t.Fatal(err)
	}
	if matched, failure := decide(start(t, setOf(t, "/?x=1"), r)); !matched || failure != nil {
		t.Errorf("got %v, %v", matched, failure)
	}
}

func TestOrdinaryRequestsDoNotAllocate(t *testing.T) {
	rule := ruleOf(t, "POST example.com/api.php?action=create_post", "PUT /**")
	rule.Fields = []string{"thread"}
	s := NewSet([]Rule{rule})
	var q Request
	for _, target := range []string{"/api.php?action=create_post&thread=7", "/API.php/?a%5B%5D=1&action=Create%5Fpost", "/a/b.css"} {
		r := httptest.NewRequest(http.MethodPost, target, nil)
		r.Header.Set("X-Http-Method", "GET")
		if n := testing.AllocsPerRun(10, func() {
			q.Reset(s, r)
			q.Matches()
			q.Field("thread")
			q.Close()
		}); n > 0 {
			t.Errorf("%s: %v allocations", target, n)
		}
	}
}
