package visitor

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/testenv"
)

// plainForm has the fields that hide a form's own properties in real apps.
const plainForm = `<form data-slowmode method="post" action="/post">
	<input type="hidden" name="action" value="reply"><input type="hidden" name="id" value="7">
	<input type="hidden" name="method" value="x"><input type="hidden" name="elements" value="x">
	<input id="line" name="line"><textarea id="text" name="text"></textarea>
	<button id="send" name="submit" value="yes"><b>Send</b></button>
</form>`

// cooldown has a number of its own in its message, which is at first also the wait.
var cooldown = slowmode.Rule{
	Name: "post", Match: []string{"POST /post"}, Limit: slowmode.Every(time.Minute),
	Message: "One per 60 s. Wait {seconds} s ({seconds}).",
}

const cooldownPattern = `^One per 60 s\. Wait (\d+) s \(\d+\)\.$`

func cooldownText(seconds int) string {
	return fmt.Sprintf("One per 60 s. Wait %[1]d s (%[1]d).", seconds)
}

// site is a Go app behind the middleware: one page under a strict content policy.
// Each POST is recorded and answered by a page titled "Stored", or with ?status=204 by nothing.
type site struct {
	*httptest.Server
	t     *testing.T
	guard *slowmode.Guard

	mu        sync.Mutex
	posts     []string // as "path form"
	questions []url.Values
	before    map[string]func(http.ResponseWriter, *http.Request) (answered bool) // by path
}

// newSite serves body, and script as the page's own.
func newSite(t *testing.T, body, script string, rules ...slowmode.Rule) *site {
	t.Helper()
	guard, err := slowmode.New(slowmode.Config{Rules: rules, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = guard.Close() })
	s := &site{t: t, guard: guard, before: map[string]func(http.ResponseWriter, *http.Request) bool{}}

	app := http.NewServeMux()
	app.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; require-trusted-types-for 'script'")
		fmt.Fprintf(w, `<!doctype html><html lang="en"><meta charset="utf-8"><title>Form</title>
			<script src="/.slowmode/slowmode.js"></script>%s<script src="/page.js"></script>`, body)
	})
	for path, file := range map[string][2]string{"/page.js": {"text/javascript", script}, "/page.css": {"text/css", ".slowmode-message { color: green }"}} {
		app.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", file[0])
			fmt.Fprint(w, file[1])
		})
	}
	app.HandleFunc("POST /", s.store)

	guarded := guard.Wrap(app)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		before := s.before[r.URL.Path]
		if r.URL.Path == "/.slowmode/wait" {
			s.questions = append(s.questions, r.URL.Query())
		}
		s.mu.Unlock()
		if before == nil || !before(w, r) {
			guarded.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) store(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseMultipartForm(1 << 20) // reads a urlencoded form too
	s.mu.Lock()
	s.posts = append(s.posts, r.URL.Path+" "+r.PostForm.Encode())
	s.mu.Unlock()
	if r.URL.Query().Has("status") {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if r.URL.Query().Has("download") {
		w.Header().Set("Content-Disposition", "attachment")
	}
	fmt.Fprint(w, "<!doctype html><title>Stored</title>")
}

// intercept runs before the guard, for one path.
func (s *site) intercept(path string, before func(http.ResponseWriter, *http.Request) (answered bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before[path] = before
}

// stall holds requests for a path until resume is called.
func (s *site) stall(path string) (resume func()) {
	gate := make(chan struct{})
	s.intercept(path, func(http.ResponseWriter, *http.Request) bool {
		<-gate
		return false
	})
	resume = sync.OnceFunc(func() { close(gate) })
	s.t.Cleanup(resume)
	return resume
}

func hangUp(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

// spend uses up the browser's quota under the rule "post".
func (s *site) spend() {
	s.t.Helper()
	if d, err := s.guard.Allow(s.t.Context(), "post", "127.0.0.1"); err != nil || !d.Allowed {
		s.t.Fatalf("spending the quota: %+v, %v", d, err)
	}
}

// waitOut moves the page's clock, and lets the guard catch up by forgetting the hit.
func (s *site) waitOut(b *tab, seconds int) {
	s.t.Helper()
	if err := s.guard.Control().Reset(s.t.Context(), "test", "post", "127.0.0.1"); err != nil {
		s.t.Fatal(err)
	}
	b.pass(seconds)
}

func (s *site) seen() (posts []string, questions []url.Values) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.posts), slices.Clone(s.questions)
}

// expectPosts checks that the app got exactly one post for each text, and that it holds that text.
func (s *site) expectPosts(texts ...string) {
	s.t.Helper()
	var posts []string
	testenv.Eventually(s.t, "the posts to arrive", func() bool {
		posts, _ = s.seen()
		return len(posts) >= len(texts)
	})
	if !slices.EqualFunc(posts, texts, strings.Contains) {
		s.t.Fatalf("the app got %q, want %q", posts, texts)
	}
}
