package slowmode_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/slowmode/slowmode"
)

func Example() {
	guard, err := slowmode.New(slowmode.Config{Rules: []slowmode.Rule{
		{Name: "post", Match: []string{"POST /posts"}, Limit: slowmode.Every(5 * time.Second)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("POST /posts", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })
	site := guard.Wrap(mux) // hand this to http.ListenAndServe

	for range 2 {
		w := httptest.NewRecorder()
		site.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/posts", nil))
		fmt.Println(w.Code, w.Header().Get("RateLimit-Policy"))
	}
	// Output:
	// 201 "post";q=1;w=5
	// 429 "post";q=1;w=5
}

func ExampleGuard_Allow() {
	guard, err := slowmode.New(slowmode.Config{Rules: []slowmode.Rule{
		{Name: "tasks", By: []string{"user"}, Limit: slowmode.Limit{Count: 2, Per: time.Minute}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	ctx := context.Background()
	for _, title := range []string{"milk", "", "bread", "eggs"} {
		d, err := guard.Allow(ctx, "tasks", "user-7")
		switch {
		case err != nil:
			fmt.Println(err)
		case !d.Allowed:
			fmt.Println("wait", d.RetryAfter.Round(time.Minute))
		case title == "":
			fmt.Println("rejected, and not counted:", guard.Refund(ctx, d) == nil)
		default:
			fmt.Println("stored", title, "with", d.Remaining, "left")
		}
	}
	// Output:
	// stored milk with 1 left
	// rejected, and not counted: true
	// stored bread with 0 left
	// wait 1m0s
}

func ExampleControl_Override() {
	guard, err := slowmode.New(slowmode.Config{Rules: []slowmode.Rule{
		{Name: "post", Limit: slowmode.Every(5 * time.Second)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	tighter := slowmode.Every(30 * time.Second)
	err = guard.Control().Override(context.Background(), "raid alarm", "post", slowmode.Override{Limit: &tighter, For: time.Hour})
	fmt.Println(guard.Control().Rules()[0].Limit, err)
	// Output: 1 per 30s <nil>
}
