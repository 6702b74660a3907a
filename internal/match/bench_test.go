package match

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

// manyRules returns a rule for create_post, and then the format with 1, 2, 3…
func manyRules(t testing.TB, n int, format string) *Set {
	rules := []Rule{ruleOf(t, "POST /api.php?action=create_post")}
	for i := 1; i < n; i++ {
		rules = append(rules, ruleOf(t, fmt.Sprintf(format, i)))
	}
	return NewSet(rules)
}

func BenchmarkMatches(b *testing.B) {
	for _, test := range []struct {
		name, format, request string
		length                int64
	}{
		{"action", "POST /api.php?action=action_%d", "POST /api.php?action=create_post", 0},
		{"action with unread body", "POST /api.php?action=action_%d", "POST /api.php?action=create_post", 20},
		{"path", "POST /api/{id}/thing_%d", "POST /api/17/thing_3", 20},
		{"miss", "POST /api/{id}/thing_%d", "GET /static/app.css", 0},
		{"suffix", "POST /**/thing_%d", "GET /static/app.css", 0},
	} {
		for _, n := range []int{5, 50, 500} {
			b.Run(fmt.Sprintf("%s/%d", test.name, n), func(b *testing.B) {
				s, r := manyRules(b, n, test.format), fromLines(b, test.request)
				r.ContentLength = test.length
				var q Request
				b.ReportAllocs()
				for b.Loop() {
					q.Reset(s, r)
					q.Matches()
					q.Close()
				}
			})
		}
	}
}

func BenchmarkReadBody(b *testing.B) {
	for _, size := range []int{100, 10 << 20} {
		data := strings.Repeat("x", size)
		for _, test := range []struct{ name, contentType, body string }{
			{"form", formType, "file=" + data + "&action=create_post&text=hello"},
			{"json", jsonType, `{"file":"` + data + `","action":"create_post","text":"hello"}`},
			{"multipart", multipartType, part(`form-data; name="file"; filename="f"`, data) +
				part(`form-data; name="action"`, "create_post") + part(`form-data; name="text"`, "hello") + lastPart},
		} {
			b.Run(fmt.Sprintf("%s/%d", test.name, size), func(b *testing.B) {
				s, spool, source := setOf(b, "POST /?action=create_post", "text"), NewSpool(), strings.NewReader(test.body)
				r := post("/", test.contentType, source)
				r.Body = io.NopCloser(source)
				var q Request
				b.SetBytes(int64(len(test.body)))
				b.ReportAllocs()
				for b.Loop() {
					source.Reset(test.body)
					q.Reset(s, r)
					if failure := q.ReadBody(nil, spool, testMaxBody); failure != nil {
						b.Fatal(failure)
					}
					q.Close()
				}
			})
		}
	}
}
