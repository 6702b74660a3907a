package server

import (
	"bufio"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/slowmode/slowmode/internal/testenv"
)

const allCounted = "rules: [{name: all, match: /**, limit: 1000 per 1m}]\n"

func TestTargetArrivesByteForByte(t *testing.T) {
	s := start(t, allCounted+app(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, " ", r.RequestURI) }))
	targets := map[string]string{
		"http://example.org/a%2Fb?x": "/a%2Fb?x",
		"//a%2Fb|c":                  "//a%2Fb%7Cc",
	}
	for _, same := range []string{
		"/", "/?", "//a//b/", "/a/../b/./c", "/a%2Fb%2fc", "//a%2Fb[1]", "/%41%7e", "/a|b^c\"{d}", "/日本語", "/\xff", "/a;b=c", "/a#b",
		"/x?a=1;b=2", "/x?a=%zz&b=100%", "/x??a#b", "/x?b=2&a=1&b=&&", "/x?" + strings.Repeat("a&", 11_000), "*",
	} {
		targets[same] = same
	}
	for target, want := range targets {
		if got := s.expect(200, "OPTIONS "+target).text(); got != "example.org "+want {
			t.Errorf("%.50q arrived as %.70q", target, got)
		}
	}
	s.expect(400, "CONNECT example.org:443")
	s.expect(400, "POST http:api.php")
}

func TestHeadersThatTheAppSees(t *testing.T) {
	seen := make(chan http.Header, 1)
	upstream := app(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header })
	sent := []string{
		"X-Forwarded-For: 192.0.2.9, 198.51.100.7", "X-Forwarded-Host: front.example", "X-Forwarded-Proto: https", "X-Forwarded-Port: 443",
		"X-Real-IP: 192.0.2.9", "Forwarded: for=192.0.2.9", "X-User-Id: 7", "X-Original-URL: /admin",
		"X_Forwarded_For: 192.0.2.9", "x.real.ip: 192.0.2.9", "X_USER-id: 8", "X-Forwarded_Ssl: on",
		"Connection: X-Forwarded-For, X-Real-IP, X-User-Id, Cookie, X-Hop, Upgrade", "Upgrade: h2c", "X-Hop: 1",
		"Cookie: a=1", "My_Header: kept",
	}
	for proxies, want := range map[string]http.Header{
		"10.0.0.1": {
			"X-Forwarded-For": {"127.0.0.1"}, "X-Real-Ip": {"127.0.0.1"}, "X-Forwarded-Host": {"example.org"}, "X-Forwarded-Proto": {"http"},
			"Cookie": {"a=1"}, "My_header": {"kept"},
		},
		"127.0.0.1": {
			"X-Forwarded-For": {"198.51.100.7"}, "X-Real-Ip": {"198.51.100.7"}, "X-Forwarded-Host": {"front.example"}, "X-Forwarded-Proto": {"https"},
			"X-Forwarded-Port": {"443"}, "X-User-Id": {"7"}, "Cookie": {"a=1"}, "My_header": {"kept"},
		},
	} {
		start(t, upstream+"user: {header: X-User-Id}\ntrusted_proxies: "+proxies).expect(200, "GET /", sent...)
		if got := <-seen; !reflect.DeepEqual(got, want) {
			t.Errorf("trusting %s:\n got %v\nwant %v", proxies, got, want)
		}
	}
}

func TestAnswerIsNotEmbellished(t *testing.T) {
	s := start(t, oneWrite+app(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, "<html>")
	}))
	conn := s.dial().send(head("POST /"))
	if hints := conn.reply(); hints.status != http.StatusEarlyHints {
		t.Fatalf("first status %d, want 103", hints.status)
	}
	if got := conn.reply(); got.header["Content-Type"] != nil || got.header.Get("RateLimit") == "" || got.text() != "<html>" {
		t.Errorf("headers %v, want RateLimit and no Content-Type", got.header)
	}
}

func TestUploadAndAnswerStreamAtOnce(t *testing.T) {
	s := start(t, oneWrite+app(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	}))
	conn := s.dial().send(head("POST /", "Transfer-Encoding: chunked", "Content-Type: application/octet-stream") + "2\r\na\n\r\n")
	echo := bufio.NewReader(conn.reply().body)
	for _, next := range []string{"2\r\na\n\r\n", "2\r\na\n\r\n", "0\r\n\r\n"} {
		if got := must(echo.ReadString('\n')); got != "a\n" {
			t.Fatalf("echo %q", got)
		}
		conn.send(next)
	}
}

// events sends one event, and keeps the stream open.
func events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintln(w, "data: 1")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func TestEventsAreNotBuffered(t *testing.T) {
	s := start(t, allCounted+app(t, events))
	if got := must(bufio.NewReader(s.expect(200, "GET /").body).ReadString('\n')); got != "data: 1\n" {
		t.Errorf("first event %q", got)
	}
}

func TestAnswerOfKnownLengthIsNotBuffered(t *testing.T) {
	s := start(t, app(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprintln(w, "working")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	if got := must(bufio.NewReader(s.expect(200, "GET /").body).ReadString('\n')); got != "working\n" {
		t.Errorf("first line %q", got)
	}
}

func TestWebSocketEchoes(t *testing.T) {
	s := start(t, allCounted+app(t, func(w http.ResponseWriter, r *http.Request) {
		conn := websocket.NetConn(r.Context(), must(websocket.Accept(w, r, nil)), websocket.MessageText)
		defer conn.Close()
		_, _ = io.Copy(conn, conn)
	}))
	conn, _, err := websocket.Dial(t.Context(), "ws://"+s.Addr(), nil) //nolint:bodyclose // the library owns it
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	if err := conn.Write(t.Context(), websocket.MessageText, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	if _, got, err := conn.Read(t.Context()); string(got) != "hello" {
		t.Errorf("echo %q, %v", got, err)
	}
}

func TestDeadAppCostsNoQuotaAndLittleLog(t *testing.T) {
	s := start(t, "rules: [{name: write, match: POST /**, limit: 1 per 1h}]\nupstream: "+testenv.FreeAddr(t))
	for range 50 {
		if got := s.expect(502, "POST /").text(); !strings.Contains(got, `"BAD_GATEWAY"`) || strings.Contains(got, "127.0.0.1") {
			t.Fatalf("body %s", got)
		}
	}
	if lines := strings.Count(s.log.String(), "the app failed"); lines == 0 || lines > 10 {
		t.Errorf("%d log lines for 50 failures", lines)
	}
}

func TestSentWriteIsCountedAndNeverResent(t *testing.T) {
	var writes atomic.Int32
	s := start(t, oneWrite+app(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.Header.Get("Idempotency-Key") == "k" {
			writes.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	s.expect(200, "GET /") // the transport resends only on a connection that it has used before
	s.expect(502, "POST /", "Idempotency-Key: k")
	s.expect(429, "POST /")
	if writes.Load() != 1 {
		t.Errorf("the app got the write %d times", writes.Load())
	}
}

func TestHangUpAfterSendingIsCounted(t *testing.T) {
	arrived := make(chan struct{})
	s := start(t, oneWrite+app(t, func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	}))
	conn := s.dial().send(head("POST /"))
	<-arrived
	_ = conn.Conn.(*net.TCPConn).CloseWrite()
	conn.reply() // the proxy has given up
	s.expect(429, "POST /")
}

func TestHTTPSUpstream(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	s := start(t, "rules: [{name: write, match: POST /**, limit: 1 per 1h}]\nupstream: "+secure.URL)
	s.expect(502, "POST /") // its certificate is not trusted

	trusting := start(t, "upstream: "+secure.URL)
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	trusting.site.Load().app.transport.TLSClientConfig.RootCAs = roots
	if got := trusting.expect(200, "POST /").text(); got != "example.org" {
		t.Errorf("Host %q", got)
	}
	s.expect(502, "POST /") // and the first was refunded
}

func TestUnixSocketsOnBothSides(t *testing.T) {
	dir := socketDir(t)
	inner := &httptest.Server{Listener: must(net.Listen("unix", filepath.Join(dir, "app"))), Config: &http.Server{Handler: http.HandlerFunc(ok)}}
	inner.Start()
	defer inner.Close()
	s := start(t, oneWrite+fmt.Sprintf("listen: unix:%s/in\nupstream: unix:%[1]s/app\ntrusted_proxies: [unix]", dir))
	s.expect(200, "POST /", "X-Forwarded-For: 192.0.2.1:1000")
	s.expect(429, "POST /", "X-Forwarded-For: 192.0.2.1:2000")
	s.expect(200, "POST /", "X-Forwarded-For: 192.0.2.2")
	s.expect(200, "POST /")
}

func BenchmarkPassThrough(b *testing.B) {
	conn := start(b, oneWrite+app(b, ok)).dial()
	b.ReportAllocs()
	for request := head("GET /"); b.Loop(); {
		conn.send(request).reply()
	}
}

func BenchmarkRefusal(b *testing.B) {
	conn := start(b, oneWrite+app(b, ok)).dial()
	b.ReportAllocs()
	for request := head("POST /", "Content-Length: 3") + "a=1"; b.Loop(); {
		_, _ = io.Copy(io.Discard, conn.send(request).reply().body)
	}
}
