package slowmode_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/slowmode/slowmode"
)

func TestWaitIsHonest(t *testing.T) {
	onBothStores(t, rules(rule("post", "POST /post", "10 per 1m")), func(t *testing.T, s *site) {
		for range 10 {
			s.expect(200, "POST /post")
		}
		pass(20 * time.Second)
		a := s.expectWait(40, "POST /post")
		equal(t, "Cache-Control", a.Header().Get("Cache-Control"), "no-store")
		equal(t, "code and rule", a.Code+" "+a.Rule, "RATE_LIMITED post")
		pass(39800 * time.Millisecond)
		s.expectWait(1, "POST /post")
		equal(t, "requests that reached the app", len(s.bodies), 10)
		pass(200 * time.Millisecond)
		s.expect(200, "POST /post")
	})
}

func TestWindowSlidesAcrossTheHour(t *testing.T) {
	onBothStores(t, rules(rule("post", "POST /post", "5 per hour")), func(_ *testing.T, s *site) {
		pass(59 * time.Minute)
		for range 5 {
			s.expect(200, "POST /post")
		}
		pass(2 * time.Minute)
		s.expectWait(58*60, "POST /post")
	})
}

func TestRulesAreChargedTogetherOrNotAtAll(t *testing.T) {
	c := rules(rule("burst", "POST /post", "1 per 1s"), rule("hour", "POST /post", "5 per hour"))
	onBothStores(t, c, func(t *testing.T, s *site) {
		h := s.expect(200, "POST /post").Header()
		equal(t, "policy", h.Get("RateLimit-Policy"), `"burst";q=1;w=1, "hour";q=5;w=3600`)
		equal(t, "admitted", h.Get("RateLimit"), `"burst";r=0;t=1, "hour";r=4;t=3600`)
		for range 20 {
			equal(t, "refused", s.expectWait(1, "POST /post").Header().Get("RateLimit"), `"burst";r=0;t=1, "hour";r=4`)
		}
		for range 4 {
			pass(time.Second)
			s.expect(200, "POST /post")
		}
		equal(t, "the rule with the longest wait", s.expectWait(3596, "POST /post").Rule, "hour")
	})
}

func TestSpellingsShareOneCount(t *testing.T) {
	c := rules(rule("post", "POST /post", "3 per 1m"), rule("read", "GET /read", "2 per 1m"),
		rule("delete", "DELETE /item", "1 per 1m"), rule("any", "/any", "2 per 1m"))
	s := newSite(t, c)
	for _, line := range []string{
		"POST /post", "POST //post", "POST /post/", "HEAD /read", "GET /read", "DELETE /item", "POST /item x=1", "GET /post",
	} {
		s.expect(200, line)
	}
	for _, line := range []string{"POST /POST", "GET /read", "POST /item _method=DELETE", "POST /item?_method=delete"} {
		s.expect(429, line)
	}
	for range 2 {
		s.expect(200, "OPTIONS /any", "Origin: https://a.example", "Access-Control-Request-Method: POST")
		s.expect(200, "POST /any")
	}
}

func TestClients(t *testing.T) {
	c := rules(rule("post", "POST /post", "1 per 1m"), rule("net", "POST /net", "1 per 1m", "network"))
	c.TrustedProxies, c.Exempt = []string{"10.0.0.0/8"}, []string{"203.0.113.0/24"}
	const proxy = "From: 10.0.0.1"
	for name, pair := range map[string][2][]string{
		"ports":            {{proxy, "X-Forwarded-For: 192.0.2.1:1000"}, {proxy, "X-Forwarded-For: 192.0.2.1:2000"}},
		"a forged line":    {{proxy, "X-Forwarded-For: 1.1.1.1", "X-Forwarded-For: 192.0.2.1"}, {proxy, "X-Forwarded-For: 2.2.2.2", "X-Forwarded-For: 192.0.2.1"}},
		"one /64":          {{"From: [2001:db8::1]"}, {"From: [2001:db8::2]"}},
		"an untrusted lie": {{"X-Forwarded-For: 1.1.1.1"}, {"X-Forwarded-For: 203.0.113.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c)
			s.expect(200, "POST /post", pair[0]...)
			s.expect(429, "POST /post", pair[1]...)
			s.expect(200, "POST /post", "From: 198.51.100.1")
		})
	}
	s := newSite(t, c)
	s.expect(200, "POST /net", "From: 192.0.2.1")
	s.expect(429, "POST /net", "From: 192.0.2.200")
	for range 3 {
		s.expect(200, "POST /post", proxy, "X-Forwarded-For: 203.0.113.9")
	}
}

func TestUsers(t *testing.T) {
	c := rules(rule("tasks", "POST /tasks", "1 per 1m", "user"))
	c.TrustedProxies, c.UserHeader = []string{"10.0.0.1"}, "X-User-Id"
	s := newSite(t, c)
	s.expect(200, "POST /tasks", "From: 10.0.0.1", "X-Forwarded-For: 1.1.1.1", "X-User-Id: 7")
	s.expect(429, "POST /tasks", "From: 10.0.0.1", "X-Forwarded-For: 2.2.2.2", "X-User-Id: 7")
	s.expect(200, "POST /tasks", "X-User-Id: 8")
	s.expect(429, "POST /tasks", "X-User-Id: 9") // not believed, so counted by address

	c.UserHeader, c.User = "", func(r *http.Request) (string, error) {
		return r.Header.Get("Session"), map[string]error{"broken": errors.New("no database"), "early": tooEarly{}}[r.Header.Get("Session")]
	}
	s = newSite(t, c)
	s.expect(200, "POST /tasks", "Session: 7")
	s.expect(429, "POST /tasks", "Session: 7", "From: 198.51.100.1")
	s.expect(503, "POST /tasks", "Session: broken")
	s.expectWait(3, "POST /tasks", "Session: early")
	s.expect(200, "POST /elsewhere", "Session: broken")
}

type tooEarly struct{}

func (tooEarly) Error() string             { return "too early" }
func (tooEarly) RetryAfter() time.Duration { return 3 * time.Second }

func TestKeyFunction(t *testing.T) {
	r := rule("api", "POST /api", "1 per 1m")
	r.Key = func(r *http.Request) string { return r.Header.Get("Tenant") }
	s := newSite(t, rules(r))
	s.expect(200, "POST /api", "Tenant: a")
	s.expect(429, "POST /api", "Tenant: a", "From: 198.51.100.1")
	s.expect(200, "POST /api", "Tenant: "+visitor)
	s.expect(200, "POST /api")
	s.expect(429, "POST /api")
}

func TestRefund(t *testing.T) {
	stored := rule("stored", "POST /post", "1 per 1m")
	stored.Refund = []string{"4xx"}
	onBothStores(t, rules(stored, rule("tries", "POST /post", "9 per 1m")), func(t *testing.T, s *site) {
		s.expect(400, "POST /post", "Status: 400")
		equal(t, "fields", s.expect(400, "POST /post", "Status: 400").Header().Get("RateLimit"), `"stored";r=1;t=60, "tries";r=7;t=60`)
		s.expect(201, "POST /post", "Status: 201")
		s.expectWait(60, "POST /post")
		equal(t, "counts", s.Control().Counts()[0], slowmode.Counts{Rule: "stored", Admitted: 3, Refused: 1, Refunded: 2})
	})
}

func TestSettleBeatsTheStatus(t *testing.T) {
	r := rule("post", "POST /**", "1 per 1m")
	r.Refund = []string{"5xx"}
	s := newSite(t, rules(r))
	s.handler = s.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slowmode.Settle(w, r.URL.Path == "/rejected"); r.URL.Path == "/stored" {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}))
	s.expect(200, "POST /rejected")
	s.expect(504, "POST /stored")
	s.expect(429, "POST /stored")
}

func TestObserveRefusesNothing(t *testing.T) {
	watch, texts := rule("watch", "POST /post", "1 per 1m"), rule("texts", "POST /post", "1 per 1m", "text:content")
	watch.Mode, texts.Mode = slowmode.Observe, "OBSERVE"
	c := rules(watch, texts)
	c.MaxBody = 100
	s := newSite(t, c)
	huge := "content=" + strings.Repeat("x", 200)
	equal(t, "fields", s.expect(200, "POST /post content=a").Header().Get("RateLimit"), "")
	s.expect(200, "POST /post content=a", "Content-Encoding: gzip")
	s.expect(200, "POST /post "+huge)
	equal(t, "the last body", s.bodies[2], huge)
	equal(t, "counts", s.Control().Counts()[0], slowmode.Counts{Rule: "watch", Admitted: 1, WouldRefuse: 2})
}

func TestOneFieldInEveryKindOfBody(t *testing.T) {
	s := newSite(t, rules(rule("login", "POST /login", "3 per 1m", "field:email")))
	sent := []string{
		`{"email":"A@x.org "}`,
		"email=a%40X.org",
		"--b\r\nContent-Disposition: form-data; name=\"email\"\r\n\r\nａ@x.org\r\n--b--\r\n",
	}
	for i, kind := range []string{"application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"} {
		a := s.expect(200, "POST /login "+sent[i], "Content-Type: "+kind, fmt.Sprint("From: 198.51.100.", i))
		equal(t, "fields that would tell of others", a.Header().Get("RateLimit"), "")
	}
	s.expect(429, "POST /login?email=a@x.org")
	s.expect(429, "POST /login email=b@x.org&email=a@x.org")
	s.expect(400, "POST /login email=1&email=2&email=3&email=4&email=5&email=6&email=7&email=8&email=9")
	s.expect(415, "POST /login email=c", "Content-Encoding: gzip")
	if !slices.Equal(s.bodies, sent) {
		t.Errorf("the app got %q", s.bodies)
	}
}

func TestDuplicateText(t *testing.T) {
	onBothStores(t, rules(rule("paste", "POST /post", "1 per 10m", "text:content")), func(t *testing.T, s *site) {
		s.expect(422, "POST /post content=Buy+cheap+watches+at+my+shop+today", "Status: 422")
		s.expect(200, "POST /post content=Buy+cheap+watches+at+my+shop+today")
		equal(t, "code", s.expectWait(600, "POST /post content=BUY+CHEAP+watches,+at+my+shop+today!!", "From: 198.51.100.1").Code, "DUPLICATE")
		s.expect(200, "POST /post content=thanks")
		s.expect(200, "POST /post content=thanks", "From: 198.51.100.1")
		s.expect(429, "POST /post content=thanks")
		s.expect(200, "POST /post other=1")
		s.expect(200, "POST /post other=1")
	})
}

func TestBodyIsNotReadWithoutNeed(t *testing.T) {
	c := rules(rule("post", "POST /post", "1 per 5s"), rule("paste", "POST /post", "1 per 10m", "text:content"), rule("off", "POST /upload?x", "off"))
	onBothStores(t, c, func(t *testing.T, s *site) {
		s.expect(200, "POST /post content=hello")
		for line, status := range map[string]int{"POST /post content=hello": 429, "POST /upload x=1": 200} {
			r := request(line)
			r.Body = io.NopCloser(iotest.ErrReader(errors.New("the body was read")))
			equal(t, line, s.serve(r).status(), status)
		}
	})
}

func TestRefusalHeadersAndHandler(t *testing.T) {
	r := rule("投稿", "POST /post", "1 per 5s")
	r.Messages = []slowmode.Message{{Language: "ja", Text: "あと {seconds} 秒"}, {Language: "en", Text: "{seconds} s to go"}}
	c := rules(r)
	c.CORSOrigins = []string{"https://app.example"}
	onBothStores(t, c, func(t *testing.T, s *site) {
		s.expect(200, "POST /post")
		a := s.expect(429, "POST /post", "Accept-Language: ja-JP,en;q=0.5", "Origin: https://app.example")
		equal(t, "message", a.Message, "あと 5 秒")
		equal(t, "listed origin", a.Header().Get("Access-Control-Allow-Origin"), "https://app.example")
		equal(t, "fields", a.Header().Get("RateLimit"), `"%E6%8A%95%E7%A8%BF";r=0;t=5`)
		a = s.expect(429, "POST /post", "Accept-Language: de", "Origin: https://other.example")
		equal(t, "fallback", a.Message, "5 s to go")
		equal(t, "other origin", a.Header().Get("Access-Control-Allow-Origin"), "")

		custom := c
		custom.OnRefusal = func(w http.ResponseWriter, _ *http.Request, d slowmode.Decision) {
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprintf(w, `{"rule":%q,"message":%q}`, d.Rule(), d.RetryAfter)
		}
		check(t, s.Reload(custom))
		a = s.expect(418, "POST /post")
		equal(t, "custom", a.Rule+a.Message+a.Header().Get("Retry-After"), "投稿5s5")
	})
}

func TestFlushHijackAndEarlyHintsUnderServeMux(t *testing.T) {
	s := newSite(t, rules(rule("all", "/**", "9 per 1m")))
	read := make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /events/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		clear(w.Header())
		fmt.Fprintln(w, r.PathValue("id"))
		w.(http.Flusher).Flush()
		<-read
	})
	mux.HandleFunc("GET /raw", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhijacked\n")
	})
	server := httptest.NewServer(s.Wrap(mux))
	defer server.Close()
	defer close(read)
	for _, c := range [][3]string{{"/events/7", "7\n", `"all";r=8;t=60`}, {"/raw", "hijacked\n", ""}} {
		res, err := server.Client().Get(server.URL + c[0])
		check(t, err)
		line, err := bufio.NewReader(res.Body).ReadString('\n')
		check(t, errors.Join(err, res.Body.Close()))
		equal(t, c[0], line+res.Header.Get("RateLimit"), c[1]+c[2])
	}
}

func TestWaitChargesNothingAndTellsOfNobodyElse(t *testing.T) {
	c := rules(rule("post", "POST /api.php?action=post", "1 per 5s"), rule("login", "POST /login", "1 per 1m", "field:email"))
	wait := func(target, more string) string { return "GET /.slowmode/wait?url=" + url.QueryEscape(target) + more }
	onBothStores(t, c, func(t *testing.T, s *site) {
		for range 3 {
			equal(t, "before posting", s.expect(200, wait("/api.php?action=post", "")).Seconds, 0)
		}
		s.expect(200, "POST /api.php?action=post")
		s.expect(200, "POST /login email=a")
		pass(time.Second)
		equal(t, "after posting", s.expect(200, wait("/api.php?action=post", "")).Seconds, 4)
		equal(t, "somebody else", s.expect(200, wait("/api.php?action=post", ""), "From: 198.51.100.1").Seconds, 0)
		equal(t, "fields to send", strings.Join(s.expect(200, wait("/api.php", "")).Fields, ","), "action")
		equal(t, "with the field", s.expect(200, wait("/api.php", "&form=action%3Dpost")).Seconds, 4)
		equal(t, "an account's wait", s.expect(200, wait("/login?email=a", "&form=email%3Da")).Seconds, 0)
		s.expect(400, wait("nonsense", ""))
		s.expect(405, "POST /.slowmode/wait")
		equal(t, "requests that reached the app", len(s.bodies), 2)
	})
}

func TestProxyNoticeIsGivenOnce(t *testing.T) {
	s := newSite(t, rules(rule("post", "POST /post", "1 per 5s")))
	s.expect(200, "POST /post")
	s.expect(200, "GET /", "From: 10.0.0.5")
	equal(t, "peer", s.Control().Health().ProxyPeer, "")
	s.expect(200, "POST /post", "From: 10.0.0.5", "X-Forwarded-For: 1.1.1.1")
	s.expect(429, "POST /post", "From: 10.0.0.5", "X-Forwarded-For: 2.2.2.2")
	equal(t, "remedy", s.Control().Health().ProxyRemedy, "trusted_proxies: [10.0.0.5]")
	equal(t, "lines in the log", strings.Count(s.log.String(), "trusted_proxies: [10.0.0.5]"), 1)
}
