// Package front_test runs the configurations in examples/ on the real front
// servers, with only their addresses and folders replaced.
package front_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// app says what it got, and rejects an empty comment.
func app(w http.ResponseWriter, r *http.Request) {
	body := string(must(io.ReadAll(r.Body)))
	if body == "comment=" {
		w.WriteHeader(http.StatusBadRequest)
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	w.Header().Set("Remote-Address", address)
	fmt.Fprintf(w, "%s %s %s", r.Method, r.URL.RequestURI(), body)
}

// stack is a front server, slowmode and an app.
type stack struct {
	t     *testing.T
	front string
	guard *testenv.Guard
	swaps []string // pairs of what the examples say and what this test uses
}

func newStack(t *testing.T, slowmodeFile string) *stack {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(app))
	t.Cleanup(upstream.Close)
	s := &stack{t: t, front: testenv.FreeAddr(t)}
	root := must(os.MkdirTemp("", "front")) // short enough for a socket's path
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	testenv.WriteFile(t, filepath.Join(root, "private", "file.txt"), "in a folder without an index")
	s.swaps = []string{
		"127.0.0.1:3000", upstream.Listener.Addr().String(),
		"/run/nginx-slowmode.sock", filepath.Join(root, "sock"),
		"/var/www/html", root,
		"listen 80;", "listen " + s.front + ";",
		`":80"`, s.front,
		"\nexample.org {", "\nhttp://example.org:" + strings.Split(s.front, ":")[1] + " {",
	}
	s.guard = testenv.RunGuard(t, s.example(slowmodeFile))
	s.swaps = append(s.swaps, "127.0.0.1:8080", strings.TrimPrefix(s.guard.URL, "http://"))
	return s
}

func (s *stack) example(name string) string {
	return strings.NewReplacer(s.swaps...).Replace(string(must(os.ReadFile(filepath.Join("../../examples", name)))))
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s *stack) send(visitor, line, body string, headers ...string) answer {
	method, target, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, "http://"+s.front+target, strings.NewReader(body)))
	r.Host = "example.org"
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	response, err := testenv.ClientFrom(visitor).Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (s *stack) expect(status int, holds, visitor, line, body string, headers ...string) answer {
	s.t.Helper()
	got := s.send(visitor, line, body, headers...)
	if got.status != status || !strings.Contains(got.body, holds) {
		s.t.Fatalf("%s %q: status %d and %.300q, want %d and %q", line, headers, got.status, got.body, status, holds)
	}
	return got
}

const flooder, neighbour = "127.0.0.2", "127.0.0.3"

// exercise holds for every set-up: each limits POST /comments to two a minute.
func (s *stack) exercise() {
	const wait = "GET /.slowmode/wait?method=POST&url=%2Fcomments"
	testenv.Eventually(s.t, "the routes", func() bool { return s.send(flooder, "GET /page", "").status == 200 })
	s.expect(200, "slowmode", flooder, "GET /.slowmode/slowmode.js", "")
	s.expect(200, `"remaining_seconds":0`, flooder, wait, "")

	s.expect(200, "POST /comments?a=%2F comment=one", flooder, "POST /comments?a=%2F", "comment=one")
	s.expect(200, "POST /comments comment=two", flooder, "POST /comments", "comment=two")
	got := s.expect(429, `"code":"RATE_LIMITED","rule":"comment"`, flooder, "POST /comments", "comment=three")
	if got.header.Get("Retry-After") == "" || got.header.Get("Cache-Control") != "no-store" ||
		!strings.HasPrefix(got.header.Get("Content-Type"), "application/json") || len(got.header.Values("RateLimit")) != 1 {
		s.t.Errorf("the refusal's headers: %v", got.header)
	}
	page := s.expect(429, "お待ちください", flooder, "POST /comments", "comment=three", "Accept: text/html", "Accept-Language: ja")
	if !strings.HasPrefix(page.header.Get("Content-Type"), "text/html") {
		s.t.Errorf("the page's headers: %v", page.header)
	}
	s.expect(200, `"rule":"comment"`, flooder, wait, "", "X-Forwarded-For: "+neighbour)

	for _, header := range []string{
		"X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.1", "Forwarded: for=192.0.2.1", "X_Forwarded_For: 192.0.2.1",
		"X-Forwarded-Method: GET", "X-Forwarded-Uri: /other", "X-Original-Method: GET", "X-Original-URI: /other", "X-Forwarded-Host: other",
		"Connection: X-Forwarded-For", "Connection: X-Forwarded-Uri, X-Forwarded-Method, X-Original-URI", "X-Slowmode-Answer: e30=",
	} {
		s.expect(429, "RATE_LIMITED", flooder, "POST /comments", "comment=three", header)
	}
	for _, line := range []string{"POST //comments/", "POST /%63omments", "POST /x/../comments", "GET /comments?_method=POST", "GET /comments?%5F%6Dethod=POST"} {
		s.expect(429, "RATE_LIMITED", flooder, line, "")
	}
	s.expect(429, "RATE_LIMITED", flooder, "GET /comments", "", "X-HTTP-Method-Override: POST")
	if got := s.send(flooder, "POST /.slowmode/../comments", "comment=three"); got.status < 400 {
		s.t.Errorf("a path through /.slowmode/ got %d: %s", got.status, got.body)
	}

	s.expect(200, "GET /comments", flooder, "GET /comments", "")
	s.expect(200, "comment=four", neighbour, "POST /comments", "comment=four")

	// A visitor on the front server's own address cannot name another either.
	for i, status := range []int{200, 200, 429} {
		forged := fmt.Sprint("192.0.2.", i)
		s.expect(status, "", "127.0.0.1", "POST /comments", "comment="+forged, "X-Forwarded-For: "+forged, "X-Real-IP: "+forged)
	}
}

// expectWithoutSlowmode stops the guard, after which no write may pass.
func (s *stack) expectWithoutSlowmode(status int) {
	s.t.Helper()
	s.guard.Kill()
	s.expect(status, "", neighbour, "POST /comments", "comment=five")
}

func TestCaddy(t *testing.T) {
	s := newStack(t, "caddy/slowmode.yaml")
	testenv.Caddy(t, s.front, s.example("caddy/Caddyfile"))
	s.exercise()
	s.expectWithoutSlowmode(502)
}

func TestTraefik(t *testing.T) {
	s := newStack(t, "traefik/slowmode.yaml")
	testenv.Traefik(t, s.front, s.example("traefik/traefik.yaml"), s.example("traefik/dynamic.yaml"))
	s.exercise()
	s.expectWithoutSlowmode(500)
}

func TestNginxAuthRequest(t *testing.T) {
	s := newStack(t, "nginx/auth-request.yaml")
	site := s.example("nginx/auth-request.conf")
	// Two locations that a site may have: one that redirects internally, one that nginx itself forbids.
	site = strings.Replace(site, "location @app {", "location /twice { try_files $uri /app; }\nlocation /private/ { }\nlocation @app {", 1)
	testenv.Nginx(t, s.front, site)
	s.exercise()

	if got := s.expect(200, "", "127.0.0.4", "POST /twice", "").header.Get("RateLimit"); !strings.HasPrefix(got, `"writes";r=29;`) || strings.Count(got, "writes") != 1 {
		t.Errorf("RateLimit %q, want one charge", got)
	}
	s.expect(403, "nginx", flooder, "GET /private/", "")
	s.expectWithoutSlowmode(500)
}

func TestNginxWithWritesThroughTheProxy(t *testing.T) {
	s := newStack(t, "nginx/php.yaml")
	php := must(net.Listen("tcp", "127.0.0.1:0"))
	defer php.Close()
	go func() { _ = fcgi.Serve(php, http.HandlerFunc(app)) }()
	s.swaps = append(s.swaps, "unix:/run/php/php-fpm.sock", php.Addr().String())
	testenv.Nginx(t, s.front, s.example("nginx/php.conf"))
	s.exercise()

	const visitor, advert = "127.0.0.4", "comment=the+very+same+long+advertisement"
	for range 3 {
		s.expect(400, "", visitor, "POST /comments", "comment=") // refunded
	}
	if got := s.expect(200, advert, visitor, "POST /comments", advert).header.Get("Remote-Address"); got != visitor {
		t.Errorf("the app saw the address %q", got)
	}
	s.expect(429, "DUPLICATE", "127.0.0.5", "POST /comments", advert)

	s.expectWithoutSlowmode(502)
	s.expect(200, "GET /page?a=1", visitor, "GET /page?a=1", "")
}
