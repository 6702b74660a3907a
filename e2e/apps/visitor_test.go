// Package apps tests the recipes through the binary, against the apps they are written for.
package apps

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/recipes"
)

// runRecipe runs the binary on a recipe, unchanged but for where it and the app listen.
func runRecipe(t *testing.T, name, upstream string, args ...string) *testenv.Guard {
	t.Helper()
	recipe, err := recipes.Read(name)
	if err != nil {
		t.Fatal(err)
	}
	return testenv.RunGuard(t, string(recipe), append(args, "--upstream", upstream)...)
}

// documentedPHP returns the PHP file that a page of the docs tells its reader to save.
func documentedPHP(t *testing.T, page string) string {
	t.Helper()
	_, rest, found := strings.Cut(readFile(t, "../../docs/"+page), "```php\n<?php")
	if !found {
		t.Fatalf("%s shows no PHP file", page)
	}
	code, _, _ := strings.Cut(rest, "```")
	return "<?php" + code
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

type request struct {
	method, target, body string
	header               http.Header
}

func get(target string) request {
	return request{method: http.MethodGet, target: target}
}

func post(target, contentType, body string) request {
	return request{method: http.MethodPost, target: target, body: body}.with("Content-Type", contentType)
}

// form posts names and values, given in turn.
func form(target string, fields ...string) request {
	return post(target, "application/x-www-form-urlencoded", query(fields...))
}

// multipartForm is form with the other encoding, and with a file unless fileName is empty.
func multipartForm(target, fileField, fileName, content string, fields ...string) request {
	var body bytes.Buffer // Writing to it cannot fail.
	parts := multipart.NewWriter(&body)
	if fileName != "" {
		file, _ := parts.CreateFormFile(fileField, fileName)
		_, _ = io.WriteString(file, content)
	}
	for i := 0; i < len(fields); i += 2 {
		_ = parts.WriteField(fields[i], fields[i+1])
	}
	_ = parts.Close()
	return post(target, parts.FormDataContentType(), body.String())
}

func query(fields ...string) string {
	values := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		values.Add(fields[i], fields[i+1])
	}
	return values.Encode()
}

func (r request) with(name, value string) request {
	header := http.Header{}
	maps.Copy(header, r.header)
	header.Set(name, value)
	r.header = header
	return r
}

type answer struct {
	status int
	header http.Header
	body   string
}

// A visitor is one browser at one address.
type visitor struct {
	t      *testing.T
	ip     string
	site   string
	client *http.Client
}

func newVisitor(t *testing.T, guard *testenv.Guard, ip string) *visitor {
	return &visitor{t: t, ip: ip, site: guard.URL, client: testenv.ClientFrom(ip)}
}

// send may be called from any goroutine.
func (v *visitor) send(r request) answer {
	req, err := http.NewRequest(r.method, v.site+r.target, strings.NewReader(r.body))
	if err != nil {
		v.t.Error(err)
		return answer{}
	}
	maps.Copy(req.Header, r.header)
	resp, err := v.client.Do(req)
	if err != nil {
		v.t.Error(err)
		return answer{}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		v.t.Error(err)
	}
	return answer{resp.StatusCode, resp.Header, string(body)}
}

// expect sends a request, and ends the test unless it gets this status.
func (v *visitor) expect(status int, r request) answer {
	v.t.Helper()
	a := v.send(r)
	if a.status != status {
		v.t.Fatalf("%s %s from %s: status %d, want %d\n%.600s", r.method, r.target, v.ip, a.status, status, a.body)
	}
	return a
}

// flood sends n requests at once, and returns slowmode's refusals.
func (v *visitor) flood(n int, nth func(i int) request) (refused []refusal) {
	v.t.Helper()
	answers := make([]answer, n)
	var senders sync.WaitGroup
	for i := range n {
		senders.Go(func() { answers[i] = v.send(nth(i)) })
	}
	senders.Wait()
	for _, a := range answers {
		if a.status == http.StatusTooManyRequests && a.header.Get("Retry-After") != "" {
			refused = append(refused, parseRefusal(v.t, a))
		}
	}
	return refused
}

// hammer sends request after request until the returned function is called.
func (v *visitor) hammer(nth func(i int) request) (stop func()) {
	done := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		for i := 0; ; i++ {
			v.send(nth(i))
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		close(done)
		sender.Wait()
	}
}

type refusal struct {
	Success                    *bool
	Code, Rule, Message, Error string
	Seconds                    int `json:"remaining_seconds"`
}

// refusedBy sends a request, and ends the test unless this rule refuses it.
func (v *visitor) refusedBy(rule string, r request) refusal {
	v.t.Helper()
	refused := parseRefusal(v.t, v.expect(http.StatusTooManyRequests, r))
	if refused.Rule != rule {
		v.t.Fatalf("%s %s: refused by %q, want %q", r.method, r.target, refused.Rule, rule)
	}
	return refused
}

func parseRefusal(t *testing.T, a answer) (r refusal) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &r); err != nil || r.Success == nil || *r.Success {
		t.Fatalf("not a refusal (%v): %.600s", err, a.body)
	}
	if header := a.header.Get("Retry-After"); header != strconv.Itoa(r.Seconds) {
		t.Errorf("Retry-After is %q, but the body says %d", header, r.Seconds)
	}
	return r
}

// checkWait checks the wait for a window that opened at some moment after start.
func (r refusal) checkWait(t *testing.T, window time.Duration, start time.Time) {
	t.Helper()
	least, wait := window-time.Since(start)-time.Second, time.Duration(r.Seconds)*time.Second
	if wait < least || wait > window {
		t.Errorf("the wait is %v, want between %v and %v", wait, least, window)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// between returns the text between two marks in a page.
func between(t *testing.T, page, before, after string) string {
	t.Helper()
	_, rest, found := strings.Cut(page, before)
	if !found {
		t.Fatalf("no %s in the page:\n%.600s", before, page)
	}
	text, _, _ := strings.Cut(rest, after)
	return text
}
