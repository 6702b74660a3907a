package panel_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slowmode/slowmode/internal/testenv"
)

// TestARaid is the panel's main job, against the real command, on a phone.
func TestARaid(t *testing.T) {
	p := newPage(t)
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	guard := testenv.RunGuard(t, "upstream: "+app.URL+`
trusted_proxies: [127.0.0.1]
rules:
  - {name: post, match: POST /post, limit: 1 per 5s}
`)
	post := func(address string) (status, wait int) {
		r, _ := http.NewRequest(http.MethodPost, guard.URL+"/post", nil)
		r.Header.Set("X-Forwarded-For", address)
		response, err := testenv.ClientFrom("127.0.0.1").Do(r)
		if err != nil {
			t.Error(err)
			return 0, 0
		}
		defer response.Body.Close()
		wait, _ = strconv.Atoi(response.Header.Get("Retry-After"))
		return response.StatusCode, wait
	}
	flood, stop := context.WithCancel(t.Context())
	var flooder sync.WaitGroup
	defer flooder.Wait()
	defer stop()
	flooder.Go(func() {
		for ticks := time.Tick(25 * time.Millisecond); flood.Err() == nil; <-ticks {
			post("203.0.113.7")
		}
	})
	post("198.51.100.1")
	post("198.51.100.1") // refused too, but only once

	p.do(chromedp.EmulateViewport(375, 740), chromedp.Navigate(guard.AdminURL))
	p.enter("#token", "a guess\r")
	p.sees(".complaint", "not the admin token")
	p.enter("#token", guard.Token+"\r")

	p.sees(in("post", ".badge"), "Refusing now")
	for _, plot := range []string{".hour", ".recent"} {
		p.until(`document.querySelector(%q).getBoundingClientRect().height > 30`, in("post", plot, "path.refused"))
	}
	p.sees("#top-client", "203.0.113.7")
	p.goTo("refusals")
	p.sees("#top tbody tr", "203.0.113.7")
	p.goTo("overview")

	p.click(in("post", `.presets [value="30"]`))
	p.click(in("post", "[name=save]"))
	p.sees(in("post", ".limit"), "Once every 30 seconds")
	p.sees(in("post", ".override"), "Configured: Once every 5 seconds")
	began := time.Now()
	post("198.51.100.2")
	if status, wait := post("198.51.100.2"); status != 429 || wait > 30 || float64(wait) < 29-time.Since(began).Seconds() {
		t.Errorf("the next post got %d and a wait of %d s, want 429 and about 30 s", status, wait)
	}

	stop()
	flooder.Wait()
	guard.Restart()
	p.do(chromedp.Reload())
	p.sees(in("post", ".limit"), "Once every 30 seconds")

	p.enter(in("post", "[name=seconds]"), "0\r")
	p.sees(in("post", ".limit"), "No limit")
	for range 3 {
		if status, _ := post("198.51.100.2"); status != 200 {
			t.Errorf("with the cooldown off, a post got %d", status)
		}
	}
	p.click(in("post", "[name=restore]"))
	p.sees(in("post", ".limit"), "Once every 5 seconds")
	p.until(`document.querySelector("[name=seconds]").value === "5"`)
	p.goTo("changes")
	p.sees("#change-list", "Once every 5 seconds → Once every 30 seconds")

	p.want("document.cookie", "")
	p.click("[name=sign-out]")
	p.sees("#token", "")
	p.want("sessionStorage.length", "0")
}
