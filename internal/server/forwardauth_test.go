package server

import (
	"strings"
	"testing"
)

const checkedRules = "trusted_proxies: [127.0.0.1]\nrules: [{name: post, match: POST shop.example/posts, limit: 1 per 1h}]\n"

func TestForwardAuthReadsOnlyItsOwnDialect(t *testing.T) {
	forwarded := func(method string) []string {
		return []string{"X-Forwarded-Method: " + method, "X-Forwarded-Uri: //posts?a"}
	}
	original := func(method string) []string {
		return []string{"X-Original-Method: " + method, "X-Original-URI: //posts?a"}
	}
	for _, dialect := range []struct {
		name         string
		own, foreign func(string) []string
		refused      int
	}{{"caddy", forwarded, original, 429}, {"traefik", forwarded, original, 429}, {"nginx", original, forwarded, 403}} {
		s := start(t, checkedRules+"forward_auth: "+dialect.name)
		check := func(want int, address, method, foreignMethod string) {
			t.Helper()
			headers := append(dialect.own(method), dialect.foreign(foreignMethod)...)
			s.expect(want, "GET /check", append(headers, "X-Forwarded-Host: shop.example", "X-Forwarded-For: "+address)...)
		}
		check(200, "192.0.2.1", "POST", "GET")
		check(dialect.refused, "192.0.2.1", "POST", "GET")
		check(200, "192.0.2.1", "GET", "POST")
		check(200, "192.0.2.2", "POST", "GET")

		if got := s.ask("GET /check", dialect.foreign("GET")...); got.status < 400 {
			t.Errorf("%s admitted a check in another dialect", dialect.name)
		}
		s.expect(200, "GET /.slowmode/slowmode.js")
	}
}

func TestForwardAuthAnswersTrustedPeersOnly(t *testing.T) {
	s := start(t, "forward_auth: nginx\ntrusted_proxies: [10.0.0.1]")
	for _, line := range []string{"GET /check", "GET /refusal", "GET /.slowmode/wait"} {
		if got := s.expect(403, line, "X-Original-Method: GET", "X-Original-URI: /").text(); !strings.Contains(got, "trusted_proxies") {
			t.Errorf("%s: %s", line, got)
		}
	}
}

func TestRefusalTravelsThroughNginxInAHeader(t *testing.T) {
	s := start(t, checkedRules+"forward_auth: nginx")
	post := []string{"X-Original-Method: POST", "X-Original-URI: /posts", "X-Forwarded-Host: shop.example"}
	s.expect(200, "GET /check", post...)
	packed := s.expect(403, "GET /check", post...).header.Get(packedHeader)
	got := s.expect(429, "GET /refusal", packedHeader+": "+packed)
	if got.header.Get("Retry-After") == "" || !strings.Contains(got.text(), `"rule":"post"`) {
		t.Errorf("headers %v", got.header)
	}
	s.expect(400, "GET /refusal", packedHeader+": "+packed[4:])
}
