package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/store"
)

const (
	adminToken = "the-admin-token"
	apiToken   = "the-api-token"
)

var testRules = []slowmode.Rule{
	{Name: "post", Match: []string{"POST /post"}, Limit: slowmode.Every(5 * time.Second)},
	{Name: "tasks", By: []string{"user"}, Limit: slowmode.Limit{Count: 2, Per: time.Minute}},
	{Name: "pair", By: []string{"user", "field:email"}, Limit: slowmode.Every(time.Minute)},
	{Name: "すべて ?", By: []string{"all"}, Limit: slowmode.Every(time.Minute)},
}

// fixture is a guard and its admin handler. It holds every call against openapi.yaml.
type fixture struct {
	t       testing.TB
	guard   *slowmode.Guard
	handler http.Handler
}

func newFixture(t testing.TB, c slowmode.Config) fixture {
	t.Helper()
	if c.Rules == nil {
		c.Rules = testRules
	}
	c.Logger = slog.New(slog.DiscardHandler)
	guard, err := slowmode.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { guard.Close() })
	handler, err := New(guard, Options{Token: adminToken, APIToken: apiToken, Store: "redis"})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, guard, handler}
}

type answer struct {
	t testing.TB
	*httptest.ResponseRecorder
}

// call sends a request such as "GET /v1/rules" as curl would, with the admin
// token. Headers come as name and value, and may replace that.
func (f fixture) call(request, body string, headers ...string) answer {
	f.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+adminToken)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	checkDescribed(f.t, r, body, w)
	return answer{f.t, w}
}

// visit sends a visitor's POST through the guard.
func (f fixture) visit(address, target string, headers ...string) answer {
	r := httptest.NewRequest(http.MethodPost, target, nil)
	r.RemoteAddr = address + ":1000"
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.guard.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
	return answer{f.t, w}
}

// get returns the JSON value at a path such as "rules.0.name". "#" is the length of an array.
func (a answer) get(path string) string {
	a.t.Helper()
	var value any
	if err := json.Unmarshal(a.Body.Bytes(), &value); err != nil {
		a.t.Fatalf("%v in %s", err, a.Body)
	}
	for step := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case map[string]any:
			value = v[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(v) {
				value = v[i]
			} else {
				value = len(v)
			}
		}
	}
	return fmt.Sprint(cmp.Or[any](value, "absent"))
}

// want checks the status, and JSON values written as "path=value".
func (a answer) want(status int, values ...string) answer {
	a.t.Helper()
	if a.Code != status {
		a.t.Fatalf("status %d, want %d: %.500s", a.Code, status, a.Body)
	}
	for _, value := range values {
		if path, want, _ := strings.Cut(value, "="); a.get(path) != want {
			a.t.Errorf("%s is %q, want %q: %.500s", path, a.get(path), want, a.Body)
		}
	}
	return a
}

func (a answer) says(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if !strings.Contains(a.Body.String(), text) {
			a.t.Errorf("%q is missing from %.500s", text, a.Body)
		}
	}
	return a
}

func (a answer) hides(texts ...string) {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.Body.String(), text) {
			a.t.Errorf("%q shows in %.500s", text, a.Body)
		}
	}
}

// failingStore is a store that can be switched off.
type failingStore struct {
	store.Memory
	down atomic.Bool
}

func (s *failingStore) Update(ctx context.Context, keys []store.Key, edit func(time.Time, []store.Row)) error {
	if s.down.Load() {
		return errors.New("db.internal refuses the connection")
	}
	return s.Memory.Update(ctx, keys, edit)
}
