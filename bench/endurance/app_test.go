package endurance

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode/bench/internal/rig"
)

// app stores every write, and knows of no limit. /me names the user of a
// session "user-…". A write to /posts is also a record of its text.
type app struct {
	url string

	mu      sync.Mutex
	records map[author][]record
}

// author is whom or what some records are of, as the app sees it.
type author struct{ table, key string }

// record is one stored write. The guard decided on it between these two times.
type record struct{ sent, arrived time.Duration }

// epoch is the start of the clock that the app and its visitors share.
var epoch = time.Now()

const sentHeader = "X-Sent"

func newApp(t *testing.T) *app {
	a := &app{records: map[author][]record{}}
	a.url = a.listen(t)
	return a
}

// listen serves the app on one more port, and returns that URL.
func (a *app) listen(t *testing.T) string {
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	return server.URL
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var user string
	if session, err := r.Cookie("session"); err == nil && strings.HasPrefix(session.Value, "user-") {
		user = session.Value
	}
	if r.Method == http.MethodGet {
		fmt.Fprintf(w, `{"user":{"id":%q}}`, user)
		return
	}
	if err := r.ParseForm(); err != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	sent, _ := strconv.ParseInt(r.Header.Get(sentHeader), 10, 64) // without it, the epoch
	stored := record{time.Duration(sent), time.Since(epoch)}
	authors := []author{{r.URL.Path, cmp.Or(user, r.Header.Get("X-Real-IP"))}}
	if text := r.PostFormValue("content"); text != "" {
		authors = append(authors, author{"texts", strings.ToLower(strings.Join(strings.Fields(text), ""))})
	}
	a.mu.Lock()
	for _, by := range authors {
		a.records[by] = append(a.records[by], stored)
	}
	a.mu.Unlock()
	w.WriteHeader(http.StatusCreated)
}

// table returns the records of one table, by key.
func (a *app) table(name string) map[string][]record {
	a.mu.Lock()
	defer a.mu.Unlock()
	table := map[string][]record{}
	for by, records := range a.records {
		if by.table == name {
			table[by.key] = slices.Clone(records)
		}
	}
	return table
}

// write returns a visitor's write, stamped with the time. Session and text may be empty.
func write(path string, visitor int, session, text string) rig.Request {
	r := rig.Request{Path: path, From: rig.Address(visitor), Body: "thread=1", Header: map[string]string{
		sentHeader: strconv.FormatInt(int64(time.Since(epoch)), 10),
	}}
	if session != "" {
		r.Header["Cookie"] = "session=" + session
	}
	if text != "" {
		r.Body += "&content=" + strings.ReplaceAll(text, " ", "+")
	}
	return r
}

// checkLimit fails the test if more than count records of one key were certainly
// admitted within a window.
func (a *app) checkLimit(t *testing.T, table string, count int, window time.Duration) {
	t.Helper()
	var over faults
	rows, full := 0, 0
	for key, records := range a.table(table) {
		rows += len(records)
		if len(records) > count {
			full++
		}
		slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.sent, b.sent) })
		for i := count; i < len(records); i++ {
			run := records[i-count : i+1]
			last := slices.MaxFunc(run, func(a, b record) int { return cmp.Compare(a.arrived, b.arrived) })
			if span := last.arrived - run[0].sent; span < window-time.Millisecond { // the guard's precision
				over.note(fmt.Errorf("%s has %d in %v", key, len(run), span))
			}
		}
	}
	if rows == 0 {
		t.Errorf("the app has no records in %s", table)
	}
	over.report(t, fmt.Sprintf("%s has %d records, and %d keys with more than %d; over %d per %v", table, rows, full, count, count, window))
}
