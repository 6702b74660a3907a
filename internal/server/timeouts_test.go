package server

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

const brief = 500 * time.Millisecond

func TestSlowHeadersAndIdleConnectionsEnd(t *testing.T) {
	t.Parallel()
	upstream := app(t, ok)
	start(t, upstream, func(t *timeouts) { t.header = brief }).dial().send("GET / HTTP/1.1\r\n").expectClosed()
	start(t, upstream, func(t *timeouts) { t.idle = brief }).dial().send(head("GET /")).expectClosed()
}

func TestHugeHeadersAreRefused(t *testing.T) {
	s := start(t, app(t, ok))
	s.expect(200, "GET /", "Cookie: "+strings.Repeat("a", maxHeaderBytes/2))
	s.expect(431, "GET /", "Cookie: "+strings.Repeat("a", maxHeaderBytes+8192))
}

func TestStalledBodiesEnd(t *testing.T) {
	t.Parallel()
	s := start(t, oneWrite+app(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/early" {
			w.Header().Set("Connection", "close")
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
	}), func(t *timeouts) { t.stall = brief })
	stall := func(line string) *wire {
		return s.dial().send(head(line, "Content-Length: 100", "Content-Type: image/png") + "abc")
	}
	admitted := stall("POST /")
	if got := admitted.reply(); got.status != http.StatusRequestTimeout {
		t.Errorf("status %d, want 408", got.status)
	}
	admitted.expectClosed()

	refused := stall("POST /")
	if got := refused.reply(); got.status != http.StatusTooManyRequests {
		t.Errorf("status %d, want 429", got.status)
	}
	refused.expectClosed()

	stall("PUT /early").expectClosed()

	trickle := stall("PUT /")
	go func() {
		for err := error(nil); err == nil; _, err = trickle.Write([]byte("a")) {
			time.Sleep(brief / 4)
		}
	}()
	if answer, err := http.ReadResponse(trickle.answers, nil); err == nil { // else the reset overtook the 408
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusRequestTimeout {
			t.Errorf("a trickle got %d, want 408", answer.StatusCode)
		}
	}
}

func TestTimeOutsSpareWhatKeepsMoving(t *testing.T) {
	t.Parallel()
	const stall, pieces = 2 * time.Second, 25
	upstream := app(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/think" {
			time.Sleep(stall + brief)
		}
		fmt.Fprint(w, size)
	})
	s := start(t, "rules: [{name: a, match: POST /think, by: 'field:a', limit: 5 per 1m}]\n"+upstream, func(t *timeouts) { t.stall = stall })
	spooled := s.dial().send(head("POST /think", "Content-Length: 3") + "a=1")
	streamed := s.dial().send(head("PUT /think", "Content-Length: 3") + "a=1")
	slow := s.dial().send(head("PUT /", fmt.Sprint("Content-Length: ", pieces*1000)))
	for range pieces {
		time.Sleep(stall / (pieces - 2))
		slow.send(strings.Repeat("a", 1000))
	}
	for conn, want := range map[*wire]string{spooled: "3", streamed: "3", slow: "25000"} {
		if got := conn.reply().text(); got != want {
			t.Errorf("answer %q, want %q", got, want)
		}
	}
}

func TestVisitorWhoStopsReadingFreesTheApp(t *testing.T) {
	t.Parallel()
	freed := make(chan struct{})
	s := start(t, app(t, func(w http.ResponseWriter, _ *http.Request) {
		defer close(freed)
		for block, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(block)
		}
	}), func(t *timeouts) { t.stall = brief })
	s.dial().send(head("GET /"))
	select {
	case <-freed:
	case <-time.After(time.Minute):
		t.Fatal("the app is still writing")
	}
}

func TestSilentAppGives504AndIsCounted(t *testing.T) {
	t.Parallel()
	s := start(t, oneWrite+app(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), func(t *timeouts) { t.answer = brief })
	s.expect(504, "POST /")
	s.expect(429, "POST /")
}
