package refusal

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// request builds a POST with headers given as name, value, name, value…
func request(headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "http://board.example/post", nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func refuse(a *Answer, wait time.Duration, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	a.Write(w, request(headers...), wait)
	return w
}

type answerJSON struct {
	Code, Rule, Message, Error string
	RemainingSeconds           int `json:"remaining_seconds"`
}

func decode(t rapid.TB, w *httptest.ResponseRecorder) (body answerJSON) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil {
		t.Fatalf("%v in %s", err, w.Body)
	}
	return body
}

func TestRefusalJSON(t *testing.T) {
	w := refuse(New(RateLimited, "post", nil), 3200*time.Millisecond)
	const want = `{"success":false,"code":"RATE_LIMITED","rule":"post","remaining_seconds":4,` +
		`"message":"You are posting too fast. Try again in 4 s.","error":"You are posting too fast. Try again in 4 s."}`
	if w.Code != http.StatusTooManyRequests || w.Body.String() != want {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
	var headers strings.Builder
	_ = w.Header().Write(&headers)
	if got := headers.String(); got != "Cache-Control: no-store\r\nContent-Type: application/json\r\nRetry-After: 4\r\n" {
		t.Errorf("headers:\n%s", got)
	}
}

func TestSeconds(t *testing.T) {
	for wait, want := range map[time.Duration]int{
		math.MinInt64: 1, 0: 1, 200 * time.Millisecond: 1, time.Second: 1, time.Second + 1: 2, 31 * 24 * time.Hour: 2678400,
	} {
		if got := Seconds(wait); got != want {
			t.Errorf("Seconds(%v) = %d, want %d", wait, got, want)
		}
	}
}

func TestAnyTextSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"{seconds}", "\x00", `\`, `"`, "</script>", "{"}))
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "text"), "")
		rule := rapid.String().Draw(t, "rule")
		seconds := rapid.IntRange(1, 8000).Draw(t, "seconds")

		w := refuse(New(Duplicate, rule, []Text{{Text: text}}), time.Duration(seconds)*time.Second)
		message := strings.ReplaceAll(text, "{seconds}", strconv.Itoa(seconds))
		if got, want := decode(t, w), (answerJSON{Duplicate, rule, message, message, seconds}); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		if got := w.Header().Get("Retry-After"); got != strconv.Itoa(seconds) {
			t.Fatalf("Retry-After: %s", got)
		}
	})
}

func TestBuiltinTexts(t *testing.T) {
	seen := map[string]bool{}
	for _, code := range []string{RateLimited, Duplicate, Blocked} {
		for _, language := range []string{"en", "ja", "th"} {
			message := decode(t, refuse(New(code, "", nil), 42*time.Second, "Accept-Language", language)).Message
			if seen[message] || !strings.Contains(message, " 42 ") {
				t.Errorf("%s in %s: %q is not its own, or lacks the wait", code, language, message)
			}
			seen[message] = true
		}
	}
}

func TestBlockWithNoEnd(t *testing.T) {
	w := refuse(New(Blocked, "", nil), 0)
	body := decode(t, w)
	if w.Header().Get("Retry-After") != "86400" || body.RemainingSeconds != 86400 || strings.Contains(body.Message, "86400") {
		t.Errorf("Retry-After %s, %+v", w.Header().Get("Retry-After"), body)
	}
}

func TestOtherNumbersAreMarked(t *testing.T) {
	for text, want := range map[string]string{
		"Wait {seconds} s":               "",
		"5 a day 😀 {seconds} s{seconds}": "11,2,0",
		"At most 5":                      "9",
	} {
		if got := refuse(New(RateLimited, "r", []Text{{Text: text}}), 5*time.Second).Header().Get(partsHeader); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWaitAnswers(t *testing.T) {
	w := httptest.NewRecorder()
	New(RateLimited, "post", nil).WriteWait(w, request("Accept", "text/html"), 4*time.Second)
	if body := decode(t, w); w.Code != http.StatusOK || body.RemainingSeconds != 4 || body.Rule != "post" {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
	for want, fields := range map[string][]string{
		`{"remaining_seconds":0,"fields":[]}`:                nil,
		`{"remaining_seconds":0,"fields":["action","a\"b"]}`: {"action", `a"b`},
	} {
		w := httptest.NewRecorder()
		WriteClear(w, fields)
		if w.Body.String() != want || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("got %v %s, want %s", w.Header(), w.Body, want)
		}
	}
}

func TestProblem(t *testing.T) {
	const cause = `<b>"{seconds}"</b>`
	w := httptest.NewRecorder()
	Problem(w, request(), http.StatusBadGateway, "APP_DOWN", cause)
	if got, want := decode(t, w), (answerJSON{Code: "APP_DOWN", Message: cause, Error: cause}); w.Code != http.StatusBadGateway || got != want {
		t.Errorf("got %d %+v", w.Code, got)
	}

	w = httptest.NewRecorder()
	Problem(w, request("Accept", "text/html"), http.StatusBadGateway, "APP_DOWN", cause)
	if w.Code != http.StatusBadGateway || !strings.Contains(w.Body.String(), "&lt;b&gt;&#34;{seconds}") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestAnswersShareNothingThatCallersChange(t *testing.T) {
	a := New(RateLimited, "post", nil)
	var writers sync.WaitGroup
	for seconds := 1; seconds <= 16; seconds++ {
		writers.Go(func() {
			for range 50 {
				w := refuse(a, time.Duration(seconds)*time.Second, "Accept-Language", "ja,x-"+strconv.Itoa(seconds))
				want := strconv.Itoa(seconds)
				if w.Header().Get("Retry-After") != want || !strings.Contains(w.Body.String(), "あと "+want+" 秒") {
					t.Errorf("for %s s: %v %s", want, w.Header(), w.Body)
				}
				w.Header().Add("Retry-After", "added")
			}
		})
	}
	writers.Wait()
}

// discard is the cheapest ResponseWriter.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }

var floodRequests = map[string]*http.Request{
	"bare":    request(),
	"curl":    request("Accept", "*/*"),
	"browser": request("Accept", "application/json, text/plain, */*", "Accept-Language", "ja-JP,ja;q=0.9,en-US;q=0.8"),
}

func TestWriteAllocatesNothing(t *testing.T) {
	a, w := New(RateLimited, "post", nil), discard{}
	for name, r := range floodRequests {
		// The average is rounded down, which hides the buffers that the race detector drops from the pool.
		if n := testing.AllocsPerRun(1000, func() { a.Write(w, r, time.Minute) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	a, w := New(RateLimited, "post", nil), discard{}
	for name, r := range floodRequests {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				a.Write(w, r, time.Minute)
			}
		})
	}
	b.Run("headers alone", func(b *testing.B) {
		for b.Loop() {
			w.Header()["Retry-After"] = noStore
			writeHead(w, http.StatusTooManyRequests, jsonType)
		}
	})
	b.Run("page", func(b *testing.B) {
		r := request("Accept", "text/html")
		b.ReportAllocs()
		for b.Loop() {
			a.Write(w, r, time.Minute)
		}
	})
}
