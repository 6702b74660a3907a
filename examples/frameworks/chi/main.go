// This program guards a chi app with slowmode.
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/slowmode/slowmode"
)

var config = slowmode.Config{Rules: []slowmode.Rule{{
	Name:   "post",
	Match:  []string{"POST /threads/{id}/posts"},
	Limit:  slowmode.Every(time.Minute),
	Refund: []string{"4xx"}, // a post that the app rejects starts no cooldown
}}}

func newApp(guard *slowmode.Guard) http.Handler {
	router := chi.NewRouter()
	// Put this before any middleware that rewrites RemoteAddr from headers, and
	// set Config.TrustedProxies instead: visitors can send any header.
	router.Use(guard.Wrap)
	router.Post("/threads/{id}/posts", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("content") == "" {
			http.Error(w, "the post is empty", http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusCreated)
	})
	return router
}

func main() {
	guard, err := slowmode.New(config)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: newApp(guard), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
