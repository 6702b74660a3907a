package server_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestOneVisitorHasOneKey(t *testing.T) {
	s := open(t, "rules: [{name: post, match: POST /post, limit: 1 per 1h}]", nil)
	s.expect(200, "POST /post", from("192.0.2.1:1000"))
	s.expect(429, "POST //post", from("192.0.2.1:2000"))
	s.expect(429, "POST /post/", from("198.51.100.1"), from("192.0.2.1"))
	s.expect(200, "POST /post", from("2001:db8::1"))
	s.expect(429, "POST /post", from("2001:db8::2"))
}

func TestMethods(t *testing.T) {
	s := open(t, `rules:
  - {name: delete, match: DELETE /item, limit: 1 per 1h}
  - {name: read, match: GET /feed, limit: 2 per 1h}
  - {name: any, match: /any, limit: 2 per 1h}`, nil)
	s.expect(200, "DELETE /item")
	s.expectBody(429, "POST /item", "_method=DELETE", "Content-Type: application/x-www-form-urlencoded")
	s.expect(200, "HEAD /feed")
	s.expect(200, "GET /feed")
	s.expect(429, "GET /feed")
	for range 2 {
		s.expect(200, "OPTIONS /any", "Origin: https://example.org", "Access-Control-Request-Method: POST")
		s.expect(200, "POST /any")
	}
	s.expect(429, "POST /any")
}

func TestRejectedRequestsAreRefunded(t *testing.T) {
	s := open(t, "rules: [{name: post, match: POST /, limit: 1 per 1h, refund: [4xx]}]", nil)
	for _, status := range []int{400, 400, 201} {
		s.expect(status, fmt.Sprint("POST /?status=", status))
	}
	s.expect(429, "POST /")
}

func TestParallelRequestsDoNotOvershoot(t *testing.T) {
	s := open(t, "rules: [{name: post, match: POST /, limit: 5 per 1h}]", nil)
	var flood sync.WaitGroup
	var refused atomic.Int64
	for range 64 {
		flood.Go(func() {
			if got, _ := s.send("POST /", nil); got.status == 429 && got.Seconds > 3400 {
				refused.Add(1)
			}
		})
	}
	flood.Wait()
	if s.arrived.Load() != 5 || refused.Load() != 59 {
		t.Errorf("%d arrived and %d were told to wait, want 5 and 59", s.arrived.Load(), refused.Load())
	}
}

func TestWhoeverWaitsGetsIn(t *testing.T) {
	s := open(t, "rules: [{name: post, match: POST /, limit: 1 per 900ms}]", nil)
	got := s.expect(200, "POST /")
	for got.status == 200 {
		got = must(s.send("POST /", nil))
	}
	if got.header.Get("Retry-After") != "1" {
		t.Fatalf("status %d, Retry-After %q", got.status, got.header.Get("Retry-After"))
	}
	time.Sleep(time.Second)
	s.expect(200, "POST /")
}

func TestOneFieldInEveryEncoding(t *testing.T) {
	s := open(t, "rules: [{name: login, match: POST /, by: 'field:user', limit: 3 per 1h}]", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(must(io.ReadAll(r.Body)))
	})
	for contentType, body := range map[string]string{
		"application/json":                  `{"user": "Ann"}`,
		"application/x-www-form-urlencoded": "user=ann+",
		"multipart/form-data; boundary=b":   "--b\r\nContent-Disposition: form-data; name=\"user\"\r\n\r\nANN\r\n--b--\r\n",
	} {
		if got := s.expectBody(200, "POST /", body, "Content-Type: "+contentType); got.body != body {
			t.Errorf("the app got %q, want %q", got.body, body)
		}
	}
	s.expect(429, "POST /?user=ann")
	s.expect(200, "POST /?user=bob")
}

func TestLargeUploadIsCheckedAndArrivesWhole(t *testing.T) {
	s := open(t, "rules: [{name: paste, match: POST /, by: 'text:content', limit: 1 per 1h}]", func(w http.ResponseWriter, r *http.Request) {
		sum := sha256.New()
		_, _ = io.Copy(sum, r.Body)
		fmt.Fprintf(w, "%x", sum.Sum(nil))
	})
	const text, multipart = "the very same long advertisement", "Content-Type: multipart/form-data; boundary=frontier"
	sent := sha256.New()
	got := must(s.send("POST /", io.TeeReader(io.MultiReader(
		strings.NewReader("--frontier\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.bin\"\r\n\r\n"),
		io.LimitReader(rand.NewChaCha8([32]byte{}), 60_000_000),
		strings.NewReader("\r\n--frontier\r\nContent-Disposition: form-data; name=\"content\"\r\n\r\n"+text+"\r\n--frontier--\r\n"),
	), sent), multipart))
	if want := fmt.Sprintf("%x", sent.Sum(nil)); got.body != want {
		t.Fatalf("status %d, body %s, want the hash %s", got.status, got.body, want)
	}
	if got := s.expectBody(429, "POST /", `{"content": "`+text+`"}`); got.Code != "DUPLICATE" {
		t.Errorf("code %s", got.Code)
	}
}

func TestUserFromAToken(t *testing.T) {
	const secret = "a-secret-of-at-least-thirty-two-bytes"
	s := open(t, "user: {jwt: {secret: "+secret+"}}\nrules: [{name: post, match: POST /, by: user, limit: 1 per 1h}]", nil)
	bearer := func(user, secret string) string {
		claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}
		return "Authorization: Bearer " + must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret)))
	}
	s.expect(200, "POST /", bearer("ann", secret), from("192.0.2.1"))
	s.expect(429, "POST /", bearer("ann", secret), from("192.0.2.2"))
	s.expect(200, "POST /", bearer("bob", secret), from("192.0.2.1"))
	s.expect(200, "POST /", bearer("eve", "wrong"), from("192.0.2.3"))
	s.expect(429, "POST /", bearer("mallory", "wrong"), from("192.0.2.3"))
}

func TestUserFromTheApp(t *testing.T) {
	const yaml = "user: {ask: {path: '/me?as=json', field: user.id, cookies: session}}\nrules: [{name: post, match: POST /, by: user, limit: 1 per 1h}]"
	s := open(t, yaml, func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("session"); err == nil && r.RequestURI == "/me?as=json" && r.Header.Get("X-Real-IP") != "127.0.0.1" {
			fmt.Fprintf(w, `{"user": {"id": %q}}`, cookie.Value[:3])
		}
	})
	s.expect(200, "POST /", "Cookie: session=ann-1", from("192.0.2.1"))
	s.expect(200, "POST /", "Cookie: session=bob-1", from("192.0.2.1"))
	if got := must(s.send("POST /", nil, "Cookie: session=ann-2", from("192.0.2.2"))); got.status != 429 {
		t.Errorf("logging in again gave status %d", got.status)
	}
	s.Reload(s.preamble + yaml)
	s.expect(429, "POST /", "Cookie: session=ann-1", from("192.0.2.1")) // without a new question to the app
}
