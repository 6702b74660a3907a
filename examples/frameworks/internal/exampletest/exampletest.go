// Package exampletest holds the one test that every example must pass.
package exampletest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slowmode/slowmode"
)

// Run checks an example's cooldown, its refund, and that it serves the browser script.
func Run(t *testing.T, config slowmode.Config, newApp func(*slowmode.Guard) http.Handler) {
	guard, err := slowmode.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	app := newApp(guard)

	for _, step := range []struct {
		what, from, method, path, body string
		want                           int
	}{
		{"an empty post", "192.0.2.1", "POST", "/threads/1/posts", "", 400},
		{"the corrected post", "192.0.2.1", "POST", "/threads/1/posts", "content=hello", 201},
		{"another post at once", "192.0.2.1", "POST", "/threads/2/posts", "content=again", 429},
		{"somebody else's post", "192.0.2.2", "POST", "/threads/1/posts", "content=hi", 201},
		{"the browser script", "192.0.2.1", "GET", "/.slowmode/slowmode.js", "", 200},
	} {
		r := httptest.NewRequest(step.method, step.path, strings.NewReader(step.body))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.RemoteAddr = step.from + ":1234"
		w := httptest.NewRecorder()
		app.ServeHTTP(w, r)
		if w.Code != step.want {
			t.Errorf("%s: status %d, want %d", step.what, w.Code, step.want)
		}
	}
}
