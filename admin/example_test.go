package admin_test

import (
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/admin"
)

// An app serves the panel at /slowmode/, outside the guard, so that no rule or
// block can keep the operator out.
func Example() {
	guard, err := slowmode.New(slowmode.Config{Rules: []slowmode.Rule{
		{Name: "post", Match: []string{"POST /posts"}, Limit: slowmode.Every(5 * time.Second)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	token := rand.Text() // a real app reads it from its environment
	panel, err := admin.New(guard, admin.Options{Token: token})
	if err != nil {
		log.Fatal(err)
	}

	app := http.NewServeMux()
	mux := http.NewServeMux()
	mux.Handle("/", guard.Wrap(app))
	mux.Handle("/slowmode/", http.StripPrefix("/slowmode", panel))

	r := httptest.NewRequest("PATCH", "/slowmode/v1/rules/post", strings.NewReader(`{"limit":"1 per 30s"}`))
	r.Header.Set("Authorization", "Bearer "+token)
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, r)
	fmt.Println(w.Code, guard.Control().Rules()[0].Limit)
	// Output: 200 1 per 30s
}
