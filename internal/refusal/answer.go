// Package refusal writes the guard's own answers: the 429 as JSON or as a page,
// in the visitor's language, and the browser script that counts the wait down.
package refusal

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// The codes of a refusal.
const (
	RateLimited = "RATE_LIMITED"
	Duplicate   = "DUPLICATE"
	Blocked     = "BLOCKED"
)

// endlessWait is the wait stated for a block with no end: clients need a number.
const endlessWait = 24 * time.Hour

// Text is a message in one language. Each "{seconds}" in it stands for the wait.
type Text struct {
	Language string // a BCP 47 tag, or "" for everybody
	Text     string
}

// Answer is one rule's refusal, prepared so that writing it allocates nothing.
// It is safe for concurrent use.
type Answer struct {
	code    string
	timed   *catalog
	endless *catalog
}

// New prepares the refusal with one of the three codes. Without texts it uses the built-in ones.
func New(code, rule string, texts []Text) *Answer {
	timed, endless := texts, texts
	if len(texts) == 0 {
		timed, endless = builtinTexts(code, false), builtinTexts(code, true)
	}
	return &Answer{code: code, timed: newCatalog(code, rule, timed), endless: newCatalog(code, rule, endless)}
}

// Write refuses r with status 429: a page for a browser that navigates, else JSON.
// A wait of 0 is a block with no end.
func (a *Answer) Write(w http.ResponseWriter, r *http.Request, wait time.Duration) {
	m, seconds := a.choose(r, wait)
	w.Header()["Retry-After"] = seconds
	if wantsPage(r) {
		writeRefusalPage(w, r, a.code, m, seconds[0], wait == 0)
		return
	}
	m.writeJSON(w, http.StatusTooManyRequests, seconds[0])
}

// WriteWait tells a caller of /.slowmode/wait how long to wait: the refusal's JSON, with status 200.
func (a *Answer) WriteWait(w http.ResponseWriter, r *http.Request, wait time.Duration) {
	m, seconds := a.choose(r, wait)
	m.writeJSON(w, http.StatusOK, seconds[0])
}

func (a *Answer) choose(r *http.Request, wait time.Duration) (m *message, seconds []string) {
	c := a.timed
	if wait == 0 {
		c, wait = a.endless, endlessWait
	}
	return &c.messages[c.languages.pick(r)], headerNumber(Seconds(wait))
}

// WriteClear tells a caller of /.slowmode/wait that no wait is known.
// Fields names the form fields that it should send along to be sure.
func WriteClear(w http.ResponseWriter, fields []string) {
	body := `{"remaining_seconds":0,"fields":[]}`
	if len(fields) > 0 {
		body = `{"remaining_seconds":0,"fields":` + encodeJSON(fields) + `}`
	}
	writeHead(w, http.StatusOK, jsonType)
	_, _ = w.Write([]byte(body))
}

// Problem writes any other answer of the guard's own, such as a 413 or a 502,
// in the shape of a refusal. Cause is plain text.
func Problem(w http.ResponseWriter, r *http.Request, status int, code, cause string) {
	if wantsPage(r) {
		writeProblemPage(w, r, status, cause)
		return
	}
	m := message{json: jsonPieces(code, "", []string{cause})}
	m.writeJSON(w, status, "0")
}

// Seconds is the wait as it is stated: rounded up, and never 0.
func Seconds(wait time.Duration) int {
	return int((max(wait, 1)-1)/time.Second) + 1
}

// Header values that all answers share. They have no spare capacity, so Header.Add copies them.
var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}

	smallNumbers = sync.OnceValue(func() []string {
		numbers := make([]string, 3601) // an hour, in seconds
		for n := range numbers {
			numbers[n] = strconv.Itoa(n)
		}
		return numbers
	})
)

func headerNumber(n int) []string {
	if numbers := smallNumbers(); n < len(numbers) {
		return numbers[n : n+1 : n+1]
	}
	return []string{strconv.Itoa(n)}
}

func writeHead(w http.ResponseWriter, status int, contentType []string) {
	h := w.Header()
	h["Content-Type"] = contentType
	h["Cache-Control"] = noStore
	w.WriteHeader(status)
}
