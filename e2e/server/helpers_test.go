// Package server_test runs the slowmode binary in front of small apps.
package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is the binary in front of an app that counts the requests it gets.
type site struct {
	*testenv.Guard
	t        *testing.T
	preamble string
	arrived  atomic.Int64
}

// open trusts X-Forwarded-For. Without a handler the app answers with the
// status in the query's "status", or 200.
func open(t *testing.T, yaml string, handler http.HandlerFunc) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.arrived.Add(1)
		if handler != nil {
			handler(w, r)
		} else if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(app.Close)
	s.preamble = "upstream: " + app.URL + "\ntrusted_proxies: [127.0.0.1]\n"
	s.Guard = testenv.RunGuard(t, s.preamble+yaml)
	return s
}

type answer struct {
	status int
	header http.Header
	body   string

	Code    string `json:"code"`
	Seconds int    `json:"remaining_seconds"`
}

func (s *site) send(line string, body io.Reader, headers ...string) (answer, error) {
	method, target, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, s.URL+target, body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	response, err := testenv.ClientFrom("127.0.0.1").Do(r)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	got := answer{status: response.StatusCode, header: response.Header, body: string(data)}
	_ = json.Unmarshal(data, &got) // only refusals are JSON
	return got, err
}

func (s *site) expect(status int, line string, headers ...string) answer {
	s.t.Helper()
	return s.expectBody(status, line, "", headers...)
}

func (s *site) expectBody(status int, line, body string, headers ...string) answer {
	s.t.Helper()
	before := s.arrived.Load()
	got, err := s.send(line, strings.NewReader(body), headers...)
	if err != nil || got.status != status {
		s.t.Fatalf("%s %q: status %d, want %d: %s %v", line, headers, got.status, status, got.body, err)
	}
	if status == http.StatusTooManyRequests && (got.header.Get("Cache-Control") != "no-store" || s.arrived.Load() > before) {
		s.t.Errorf("%s: the refusal may be cached, or the app was called", line)
	}
	return got
}

func from(address string) string { return "X-Forwarded-For: " + address }
