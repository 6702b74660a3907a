// This program guards an Echo app with slowmode.
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/labstack/echo/v5"

	"github.com/slowmode/slowmode"
)

var config = slowmode.Config{Rules: []slowmode.Rule{{
	Name:   "post",
	Match:  []string{"POST /threads/{id}/posts"},
	Limit:  slowmode.Every(time.Minute),
	Refund: []string{"4xx"}, // a post that the app rejects starts no cooldown
}}}

func newApp(guard *slowmode.Guard) http.Handler {
	e := echo.New()
	e.POST("/threads/:id/posts", func(c *echo.Context) error {
		if c.FormValue("content") == "" {
			return echo.NewHTTPError(http.StatusBadRequest, "the post is empty")
		}
		return c.NoContent(http.StatusCreated)
	})
	// Wrap Echo from outside, not with echo.WrapMiddleware: Echo turns a returned
	// error into a status only after its middleware has run, too late for a refund.
	return guard.Wrap(e)
}

func main() {
	guard, err := slowmode.New(config)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: newApp(guard), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
