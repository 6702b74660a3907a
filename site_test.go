package slowmode_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const visitor = "192.0.2.1"

// site is a guard in front of an app that answers with the status in the header
// Status, and remembers the bodies that reach it.
type site struct {
	*slowmode.Guard
	t       *testing.T
	handler http.Handler

	mu     sync.Mutex
	bodies []string
	log    bytes.Buffer
}

func (s *site) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func newSite(t *testing.T, c slowmode.Config) *site {
	t.Helper()
	s := &site{t: t}
	c.Logger = slog.New(slog.NewTextHandler(s, nil))
	var err error
	if s.Guard, err = slowmode.New(c); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, s.Close()) })
	s.handler = s.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.bodies = append(s.bodies, string(body))
		s.mu.Unlock()
		status, _ := strconv.Atoi(cmp.Or(r.Header.Get("Status"), "200"))
		w.WriteHeader(status)
	}))
	return s
}

// onBothStores runs a test under a fake clock, in memory and over a store.
func onBothStores(t *testing.T, c slowmode.Config, test func(*testing.T, *site)) {
	for name, s := range map[string]store.Store{"memory": nil, "store": new(store.Memory)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.Store = s
				test(t, newSite(t, c))
			})
		})
	}
}

func rules(rules ...slowmode.Rule) slowmode.Config { return slowmode.Config{Rules: rules} }

func rule(name, pattern, limit string, by ...string) slowmode.Rule {
	l, err := slowmode.ParseLimit(limit)
	if err != nil {
		panic(err)
	}
	return slowmode.Rule{Name: name, Match: []string{pattern}, Limit: l, By: by}
}

// request makes a request from "METHOD /target[ form]" and "Name: value" lines.
// The line "From: address" sets the peer.
func request(line string, headers ...string) *http.Request {
	parts := append(strings.SplitN(line, " ", 3), "")
	r := httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
	r.RemoteAddr = visitor + ":1234"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "From" {
			r.RemoteAddr = value + ":1234"
		} else {
			r.Header.Add(name, value)
		}
	}
	if parts[2] != "" && r.Header.Get("Content-Type") == "" {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return r
}

type answer struct {
	*httptest.ResponseRecorder
	Success bool
	Code    string
	Rule    string
	Message string
	Seconds int `json:"remaining_seconds"`
	Fields  []string
}

func (s *site) serve(r *http.Request) answer {
	a := answer{ResponseRecorder: httptest.NewRecorder()}
	s.handler.ServeHTTP(a.ResponseRecorder, r)
	if a.Body.Len() > 0 && r.Method != http.MethodHead {
		if err := json.Unmarshal(a.Body.Bytes(), &a); err != nil {
			s.t.Errorf("%v in %s", err, a.Body)
		}
	}
	return a
}

func (a answer) status() int { return a.ResponseRecorder.Code }

func (s *site) expect(status int, line string, headers ...string) answer {
	s.t.Helper()
	a := s.serve(request(line, headers...))
	if a.status() != status {
		s.t.Fatalf("%s %q: status %d %s, want %d", line, headers, a.status(), a.Body, status)
	}
	return a
}

func (s *site) expectWait(seconds int, line string, headers ...string) answer {
	s.t.Helper()
	a := s.expect(http.StatusTooManyRequests, line, headers...)
	if a.Seconds != seconds || a.Header().Get("Retry-After") != strconv.Itoa(seconds) {
		s.t.Fatalf("%s: told to wait %d s, Retry-After %q, want %d", line, a.Seconds, a.Header().Get("Retry-After"), seconds)
	}
	return a
}

// pass moves the fake clock, and lets the guard catch up.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
