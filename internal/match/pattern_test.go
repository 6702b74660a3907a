package match

import (
	"strings"
	"testing"
)

func TestPatternMistakesNameTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                             `"POST /posts"`,
		"POST":                         `"POST /**"`,
		"POST api.php?next=/a":         "does not start with /",
		"POST api/posts":               `"/api/posts"`,
		"POST api.php/posts":           `"/api.php/posts"`,
		"POST/posts":                   `"POST /posts"`,
		"POST,PUT/posts":               `"POST,PUT /posts"`,
		"PSOT /posts":                  `"PSOT" is not an HTTP method`,
		"* /posts":                     "none for any method",
		"POST https://example.com/a":   "no scheme",
		"POST 例え.jp/a":                 "xn--",
		"POST /a, PUT /b":              "as a list",
		"/posts/:id":                   "{id}",
		"/posts/{id":                   "not regular expressions",
		"/posts/{id:[0-9]+}":           "not regular expressions",
		"/posts**":                     "stands alone",
		"/a/../b":                      "without ..",
		"/a#b":                         "%23",
		"/a?=b":                        "names no field",
		"/a?x*=b":                      "cannot hold",
		"/" + strings.Repeat("a", 700): "at most",
	} {
		if _, err := ParsePattern(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePattern(%q) = %v, want an error with %s", text, err, want)
		}
	}
}

func TestOtherRoutersSyntaxIsAMistake(t *testing.T) {
	for _, text := range []string{
		"/t/<id>", "/t/<int:id>/posts", "/t/[id]", "/t/[...rest]", "/posts(.:format)", "/t/[0-9]+", "/api/.*", "/api/(.+)",
		"/(login|signup)", "/posts$", "/a?do=save|edit", "/a?do=<name>", "/a?do=.*", "/a?do=^save", `/a?id=\d+`, "/a?id=[0-9]+",
	} {
		if _, err := ParsePattern(text); err == nil || !strings.Contains(err.Error(), "not regular expressions") {
			t.Errorf("ParsePattern(%q) = %v", text, err)
		}
	}
	for _, text := range []string{
		"/posts.*", "/odata/$batch", "/Products(*)", "/a/{$}", "/%2E*", "/%5Bid%5D", "/a?do[save]=1", "/a?do=chat.*", "/a?prop=a%7Cb",
	} {
		if _, err := ParsePattern(text); err != nil {
			t.Errorf("ParsePattern(%q) = %v", text, err)
		}
	}
}

func TestHasFields(t *testing.T) {
	for text, want := range map[string]bool{"POST /a": false, "/a?": false, "/a?header:X=1": false, "/a?b": true} {
		if got := ruleOf(t, text).Patterns[0].HasFields(); got != want {
			t.Errorf("%s: HasFields = %v", text, got)
		}
	}
}

func TestFieldName(t *testing.T) {
	for name, want := range map[string]string{
		"  Action\x00x": "action", "a.b c": "a_b_c", "a[b": "a_b", "a[b]c": "a_b", "a[b][c": "a_b",
		"a[]": "a", "a[0][b]": "a_b", "a.0": "a_0", "[a]": "a", "": "",
	} {
		if got := FieldName(name); got != want {
			t.Errorf("FieldName(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestUnescape(t *testing.T) {
	for text, want := range map[string]string{"a+b%2Bc": "a b+c", "100%": "100%", "%zz%4": "%zz%4", "%%41": "%A", "a;b": "a;b"} {
		if got := Unescape(text); got != want {
			t.Errorf("Unescape(%q) = %q, want %q", text, got, want)
		}
	}
}
