package refusal

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestWhoGetsThePage(t *testing.T) {
	for accept, want := range map[string]bool{
		"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": true,
		"application/json, TEXT/HTML ;q=0.1":                              true,
		"application/json, text/html;q=0":                                 false,
		"application/json, text/plain, */*":                               false,
		"text/htmlx":                                                      false,
		"*/*":                                                             false,
	} {
		w := refuse(New(RateLimited, "post", nil), time.Second, "Accept", accept)
		if got := strings.HasPrefix(w.Header().Get("Content-Type"), "text/html"); got != want {
			t.Errorf("%q: page is %v", accept, got)
		}
		if w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") != "1" || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%q: %d %v", accept, w.Code, w.Header())
		}
	}
}

func TestPageShowsTheMessageAsTextAndNothingOfTheRequest(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/SECRET?q=SECRET", strings.NewReader("password=SECRET"))
	r.Header = http.Header{"Accept": {"text/html"}, "Accept-Language": {"th,SECRET"}, "Referer": {"http://SECRET/"}}
	w := httptest.NewRecorder()
	New(RateLimited, "post", []Text{{"de", "<b>5</b> & {seconds}"}}).Write(w, r, 5*time.Second)
	for _, want := range []string{`<html lang="th">`, `lang="de">&lt;b&gt;5&lt;/b&gt; &amp; <span>5</span></p>`} {
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("no %s in %s", want, w.Body)
		}
	}
	if strings.Contains(w.Body.String(), "SECRET") {
		t.Errorf("the page repeats the request: %s", w.Body)
	}
}

func TestOnlyTheSitesOwnRequestsCanBeSentAgain(t *testing.T) {
	for _, c := range []struct {
		header, value string
		wait          time.Duration
		want          bool
	}{
		{"Sec-Fetch-Site", "same-origin", time.Second, true},
		{"Origin", "http://board.example", time.Second, true},
		{"Sec-Fetch-Site", "cross-site", time.Second, false},
		{"Sec-Fetch-Site", "same-site", time.Second, false},
		{"Origin", "http://other.example", time.Second, false},
		{"Sec-Fetch-Site", "same-origin", 0, false},
	} {
		w := refuse(New(Blocked, "", nil), c.wait, "Accept", "text/html", c.header, c.value)
		if got := strings.Contains(w.Body.String(), "Send again"); got != c.want {
			t.Errorf("%+v: offered is %v", c, got)
		}
	}
}
