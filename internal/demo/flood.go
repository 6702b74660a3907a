package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slowmode/slowmode/internal/demo/apps"
)

const (
	floodSize  = apps.MaxReplies // just enough to close a thread
	burstSize  = 25
	burstEvery = 150 * time.Millisecond

	// botAddress is reserved for documentation. Since it is not the address of
	// the person at the browser, the flood uses up none of their quota.
	botAddress = "203.0.113.66:4444"
)

// flood is the handler behind the flood button. Its bot calls the guard inside
// this process, so it can have its own address, and cannot be aimed at anything else.
type flood struct {
	apps    *apps.Apps
	guarded http.Handler // the apps, behind the guard that visitors meet
	running sync.Mutex
}

// tally is a line of the flood's answer.
type tally struct {
	Sent    int    `json:"sent"`
	Refused int    `json:"refused"`
	Stored  int    `json:"stored"` // as counted in the board's database
	Total   int    `json:"total"`
	Thread  string `json:"thread"`
}

// ServeHTTP runs one flood and reports after each burst. It stops if the caller hangs up.
func (f *flood) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !f.running.TryLock() {
		http.Error(w, "A flood is running already.", http.StatusConflict)
		return
	}
	defer f.running.Unlock()

	ctx := r.Context()
	thread, err := f.apps.OpenThread(ctx, "The flood's target", "The bot aims at this thread. What got through is below.")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	mark := rand.Text()[:8]
	t := tally{Total: floodSize, Thread: fmt.Sprintf("/board/%d", thread)}
	for bursts := time.Tick(burstEvery); t.Sent < floodSize; <-bursts {
		f.burst(ctx, thread, mark, &t)
		if t.Stored, err = f.apps.CountPosts(ctx, thread, mark); err != nil {
			return
		}
		if json.NewEncoder(w).Encode(t) != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}

// burst sends posts all at once, each with a text of its own.
func (f *flood) burst(ctx context.Context, thread int64, mark string, t *tally) {
	answers := make([]statusOnly, burstSize)
	var sending sync.WaitGroup
	for i := range answers {
		form := url.Values{
			"thread_id": {strconv.FormatInt(thread, 10)},
			"content":   {fmt.Sprintf("Cheap watches! Offer %d, coupon %s", t.Sent+i+1, mark)},
		}
		answers[i].header = http.Header{}
		sending.Go(func() { f.guarded.ServeHTTP(&answers[i], botRequest(ctx, form)) })
	}
	sending.Wait()
	for _, answer := range answers {
		t.Sent++
		if answer.status == http.StatusTooManyRequests {
			t.Refused++
		}
	}
}

func botRequest(ctx context.Context, form url.Values) *http.Request {
	const target = "/api.php?action=create_post"
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(form.Encode())) // a fixed, valid request
	r.RequestURI, r.RemoteAddr = target, botAddress
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

// statusOnly is a ResponseWriter that keeps the status and drops the body.
type statusOnly struct {
	header http.Header
	status int
}

func (s *statusOnly) Header() http.Header         { return s.header }
func (s *statusOnly) WriteHeader(status int)      { s.status = status }
func (s *statusOnly) Write(p []byte) (int, error) { return len(p), nil }
