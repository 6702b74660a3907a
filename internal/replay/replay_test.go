package replay

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func line(second int, client, request string, status int) string {
	at := start.Add(time.Duration(second) * time.Second).In(time.FixedZone("", second%3*3600))
	return fmt.Sprintf("%s - - [%s] \"%s HTTP/1.1\" %d 0\n", client, at.Format("02/Jan/2006:15:04:05 -0700"), request, status)
}

func limited(name, pattern, limit string, by ...string) slowmode.Rule {
	parsed, err := slowmode.ParseLimit(limit)
	if err != nil {
		panic(err)
	}
	return slowmode.Rule{Name: name, Match: []string{pattern}, Limit: parsed, By: by}
}

func newReplay(t *testing.T, c slowmode.Config) *Replay {
	t.Helper()
	p, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func reportOf(t *testing.T, p *Replay, logs ...string) *Report {
	t.Helper()
	for i, log := range logs {
		if err := p.Read(fmt.Sprint("log", i), strings.NewReader(log)); err != nil {
			t.Fatal(err)
		}
	}
	report, err := p.Report()
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func textOf(t *testing.T, r *Report) string {
	t.Helper()
	var b strings.Builder
	if err := r.WriteText(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// Random traffic goes through a real guard on a fake clock. Its log, shuffled
// over three files, must replay to the guard's own counts.
func TestReplayAgreesWithTheGuard(t *testing.T) {
	c := slowmode.Config{Exempt: []string{"192.0.2.0"}, Rules: []slowmode.Rule{
		limited("post", "POST /api.php?action=post", "1 per 15s"),
		limited("writes", "POST /**", "12 per 1m", "network"),
		limited("watch", "/**", "2 per 30s", "ip", "path"),
		limited("tags", "GET /search", "1 per 10s", "field:tag"),
	}}
	c.Rules[0].Refund, c.Rules[2].Refund, c.Rules[2].Mode = []string{"4xx"}, []string{"500"}, slowmode.Observe
	requests := []string{"POST /api.php?action=post", "POST //API.php?%61ction=post", "POST /other", "GET /search?tag=a&tag=b", "GET /search?tag=B", "GET /search"}

	random := rand.New(rand.NewPCG(1, 2))
	var lines []string
	var want []slowmode.Counts
	refused := 0
	synctest.Test(t, func(t *testing.T) {
		guard, err := slowmode.New(c)
		if err != nil {
			t.Fatal(err)
		}
		defer guard.Close()
		for second := range 3000 {
			client, request := fmt.Sprint("192.0.2.", random.IntN(5)), requests[random.IntN(len(requests))]
			status := []int{200, 200, 400, 500}[random.IntN(4)]
			method, target, _ := strings.Cut(request, " ")
			r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
			r.RemoteAddr = client + ":1"
			guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })).ServeHTTP(w, r)
			if w.Code == http.StatusTooManyRequests {
				refused++
			}
			lines = append(lines, line(second, client, request, status))
			time.Sleep(time.Second)
		}
		want = guard.Control().Counts()
	})

	inOrder := reportOf(t, newReplay(t, c), strings.Join(lines, ""))
	if inOrder.Refused != refused {
		t.Errorf("%d refused; the guard refused %d", inOrder.Refused, refused)
	}
	for i, rule := range inOrder.Rules {
		if n := int(want[i].Refused + want[i].WouldRefuse); rule.Refused != n || n == 0 {
			t.Errorf("%s refused %d; in the guard, %d", rule.Name, rule.Refused, n)
		}
	}

	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	p := newReplay(t, c)
	p.requests.runBytes, p.verdicts.runBytes = 10_000, 10_000
	shuffled := reportOf(t, p, strings.Join(lines[:1000], ""), strings.Join(lines[1000:2000], ""), strings.Join(lines[2000:], ""))
	if !reflect.DeepEqual(shuffled, inOrder) {
		t.Errorf("shuffled:\n%s\nin order:\n%s", textOf(t, shuffled), textOf(t, inOrder))
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestLinesOfOneSecondKeepTheirOrder(t *testing.T) {
	rule := limited("post", "POST /", "1 per 1m")
	rule.Refund = []string{"4xx"}
	for _, size := range []int{100, runBytes} {
		p := newReplay(t, slowmode.Config{Rules: []slowmode.Rule{rule}})
		p.requests.runBytes = size
		rejected := strings.Repeat(line(0, "192.0.2.1", "POST /", 400), 50)
		if got := reportOf(t, p, rejected+line(0, "192.0.2.1", "POST /", statusClientGone)+rejected).Refused; got != 50 {
			t.Errorf("in runs of %d bytes: %d refused, want 50", size, got)
		}
	}
}

func TestTextReport(t *testing.T) {
	var log strings.Builder
	for i := range 997 {
		log.WriteString(line(i%20, fmt.Sprintf("100.0.%d.%d", i/256, i%256), "POST /post", 200))
	}
	for client, posts := range map[string]int{"192.0.2.1": 3, "dsl.example": 4, "2001:db8::1": 60} {
		log.WriteString(strings.Repeat(line(10, client, "POST /post", 200), posts))
	}
	log.WriteString("\n\x1b[2J\xff\u202e\n")
	c := slowmode.Config{User: func(*http.Request) (string, error) { return "", nil }, Rules: []slowmode.Rule{
		limited("post", "POST /post", "2 per 1m"),
		limited("tasks", "POST /post", "1 per 1m", "user"),
		limited("copies", "POST /post", "1 per 1m", "text:body"),
		limited("action", "POST a.example/post?action=x", "1 per 1m"),
		limited("paused", "POST /post", "off"),
		limited("unused", "DELETE /post", "1 per 1m"),
	}}
	const want = `1,064 requests from 2026-03-01 12:00:00 to 2026-03-01 12:00:19 UTC
61 (5.7%) would have been refused
1 line skipped; the first is log0:1066: not in the common, combined or Caddy JSON format
  \x1b[2J\xff\u202e
log1 is empty.

post: 2 per 1m by ip
  matched   1,064
  refused   61 (5.7%)
  clients   3 (0.3%) affected of 1,000
  tightest  1 per 1m leaves 99% of clients alone
            4 per 1m leaves 99.9% alone
  chart     matched |▄▄▄▄▄▄▄▄▄▄█▄▄▄▄▄▄▄▄▄|
            refused |          ▅         |
            from 2026-03-01 12:00:00, 1s a column; a full one is 117
  worst     2001:db8::/64  58 of 60 refused; 60 in its busiest window
            dsl.example    2 of 4 refused; 4 in its busiest window
            192.0.2.1      1 of 3 refused; 3 in its busiest window

tasks: 1 per 1m by user
  matched   1,064; this log cannot judge the rule
  note      It counts by user, and a log does not say who the user is.

copies: 1 per 1m by text:body
  matched   1,064; this log cannot judge the rule
  note      It counts by text:body, and a log holds no bodies.

action: 1 per 1m by ip
  matched   0; this log cannot judge the rule
  note      A log holds no bodies, so only requests with the pattern's fields in the URL are matched.
  note      A pattern names a host, and lines without one cannot match it; put $host (nginx) or %v (Apache) in front of the log's format.

paused: off by ip
  matched   1,064

unused: 1 per 1m by ip
  matched   0
`
	if got := textOf(t, reportOf(t, newReplay(t, c), log.String(), "")); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestClientsBehindAProxy(t *testing.T) {
	var log string
	for i := range 3 {
		log += strings.TrimSpace(line(0, "10.0.0.1", "POST /", 200)) + fmt.Sprintf(" \"-\" \"-\" \"192.0.2.%d\"\n", i)
	}
	c := slowmode.Config{Rules: []slowmode.Rule{limited("post", "POST /", "1 per 1m")}}
	if r := reportOf(t, newReplay(t, c), log); r.Refused != 2 || !strings.Contains(textOf(t, r), "trusted_proxies") {
		t.Errorf("untrusted:\n%s", textOf(t, r))
	}
	c.TrustedProxies = []string{"10.0.0.1"}
	if r := reportOf(t, newReplay(t, c), log); r.Refused != 0 || r.Notes != nil {
		t.Errorf("trusted:\n%s", textOf(t, r))
	}
}

func TestKeysThatMayBeSecretAreNotShown(t *testing.T) {
	c := slowmode.Config{Rules: []slowmode.Rule{limited("api", "/", "1 per 1m", "field:token")}}
	log := strings.Repeat(line(0, "192.0.2.1", "POST /?token=hush", 200), 2) + line(0, "192.0.2.1", "POST /", 200) + line(0, "192.0.2.1", "OPTIONS /", 204)
	got := reportOf(t, newReplay(t, c), log).Rules[0]
	if want := []Offender{{"a key sent by 192.0.2.1", 2, 1, 2}}; !slices.Equal(got.Offenders, want) || got.Matched != 3 || got.Unjudged != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestNoReadableLine(t *testing.T) {
	p := newReplay(t, slowmode.Config{})
	if err := p.Read("error.log", strings.NewReader("\n2026/03/01 [error] oops\n")); err == nil || !strings.Contains(err.Error(), "error.log:2: ") {
		t.Errorf("unreadable log: %v", err)
	}
	if _, err := p.Report(); err == nil {
		t.Error("a report on nothing")
	}
}

func BenchmarkReplay(b *testing.B) {
	const lines = 100_000
	var log strings.Builder
	for i := range lines {
		log.WriteString(line(i/10, fmt.Sprintf("100.0.%d.%d", i%97, i%251), "POST /api.php?action=post", 200))
	}
	c := slowmode.Config{Rules: []slowmode.Rule{limited("post", "POST /api.php?action=post", "1 per 5s")}}
	for b.Loop() {
		p, err := New(c)
		if err == nil {
			err = p.Read("log", strings.NewReader(log.String()))
		}
		if err == nil {
			_, err = p.Report()
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
}
