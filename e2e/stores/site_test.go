// Package stores tests several slowmode processes on one store, and the store's faults.
package stores

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
)

const perUser, perRoom = 5, 12

// site is an app behind some instances of slowmode that share a namespace.
type site struct {
	t         *testing.T
	instances []*testenv.Guard
	client    *http.Client
}

var names atomic.Int64

// fresh returns a name for a user, room or namespace that has no hits.
func fresh() string { return fmt.Sprint("name", names.Add(1)) }

// newSite starts n instances. The app answers with the status in the query.
func newSite(t *testing.T, n int, storeURL, onStoreError string) *site {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("invalid") {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}))
	t.Cleanup(app.Close)
	config := fmt.Sprintf(`
upstream: %s
store: %q
namespace: %s
on_store_error: %s
rules:
  - {name: user, match: POST /post, by: "header:User", limit: %d per 1h, refund: [4xx]}
  - {name: room, match: POST /post, by: "header:Room", limit: %d per 1h, refund: [4xx]}
`, app.URL, storeURL, fresh(), onStoreError, perUser, perRoom)

	s := &site{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}, Timeout: time.Minute}}
	t.Cleanup(s.client.CloseIdleConnections)
	for range n {
		s.instances = append(s.instances, testenv.RunGuard(t, config))
	}
	return s
}

// send returns the status and body of the answer, or status 0 and the error.
func (s *site) send(method, url, body string, header http.Header) (int, string) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

// post sends one post through the instance of that number, counting in a circle.
func (s *site) post(instance int, user, room, query string) int {
	url := s.instances[instance%len(s.instances)].URL + "/post" + query
	status, _ := s.send(http.MethodPost, url, "", http.Header{"User": {user}, "Room": {room}})
	return status
}

func (s *site) admin(instance int, method, path, body string) (int, string) {
	g := s.instances[instance]
	return s.send(method, g.AdminURL+path, body, http.Header{"Authorization": {"Bearer " + g.Token}, "Content-Type": {"application/json"}})
}

// statuses counts answers by status.
type statuses map[int]int

// burst has the user post n times at once, each time in a new room, across all instances.
func (s *site) burst(user string, n int) statuses {
	return parallel(n, func(i int) int { return s.post(i, user, fresh(), "") })
}

func parallel(n int, request func(i int) (status int)) statuses {
	var mu sync.Mutex
	var wg sync.WaitGroup
	counts := statuses{}
	for i := range n {
		wg.Go(func() {
			status := request(i)
			mu.Lock()
			defer mu.Unlock()
			counts[status]++
		})
	}
	wg.Wait()
	return counts
}

func (s *site) expectBurst(when, user string, admitted int) {
	s.t.Helper()
	const n = 16
	if got := s.burst(user, n); got[http.StatusOK] != admitted || got[http.StatusTooManyRequests] != n-admitted {
		s.t.Errorf("%s: the answers are %v, want %d admitted and the rest refused", when, got, admitted)
	}
}

// awaitStore waits until every instance calls the store "up" or "down".
func (s *site) awaitStore(state string) {
	s.t.Helper()
	for i := range s.instances {
		testenv.Eventually(s.t, "the store to be "+state, func() bool { return s.storeIs(i, state) })
	}
}

func (s *site) storeIs(instance int, state string) bool {
	_, body := s.admin(instance, http.MethodGet, "/readyz", "")
	return strings.Contains(body, `"store":"`+state+`"`)
}

// load has users post without pause until the returned function is called. That
// checks that no user got more posts in than most, and that every answer had
// one of the statuses.
func (s *site) load(most int, allowed ...int) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	halt := func() {
		stopped.Store(true)
		wg.Wait()
	}
	s.t.Cleanup(halt)
	for range 2 {
		wg.Go(func() {
			for !stopped.Load() {
				got := s.burst(fresh(), 18)
				if got[http.StatusOK] > most {
					s.t.Errorf("under load a user got %d posts in", got[http.StatusOK])
				}
				for _, status := range allowed {
					delete(got, status)
				}
				if len(got) > 0 {
					s.t.Errorf("under load there were the answers %v", got)
					return
				}
				time.Sleep(5 * time.Millisecond) // leaves the other tests some processor time
			}
		})
	}
	return halt
}
