// This program guards a Gin app with slowmode.
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/slowmode/slowmode"
)

var config = slowmode.Config{Rules: []slowmode.Rule{{
	Name:   "post",
	Match:  []string{"POST /threads/{id}/posts"},
	Limit:  slowmode.Every(time.Minute),
	Refund: []string{"4xx"}, // a post that the app rejects starts no cooldown
}}}

func newApp(guard *slowmode.Guard) http.Handler {
	engine := gin.New()
	engine.POST("/threads/:id/posts", func(c *gin.Context) {
		if c.PostForm("content") == "" {
			c.String(http.StatusBadRequest, "the post is empty")
			return
		}
		c.Status(http.StatusCreated)
	})
	// The engine is an http.Handler, so it needs no adapter. Serve this in place of engine.Run.
	return guard.Wrap(engine)
}

func main() {
	guard, err := slowmode.New(config)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: newApp(guard), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
